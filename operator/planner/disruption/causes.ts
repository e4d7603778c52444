// Why each node has to go, money aside. The most pressing cause is tested first.
import { formatDuration, labels, parseDuration } from '../../../crds/index.js';
import { describeRequirement, labelOf, matches, meets } from '../../snapshot/selectors.js';
import { ailmentOf, describeUnhealthy, isDown, tooManyUnhealthy } from '../fleet/health.js';
import type { FleetView } from '../fleet/index.js';
import { plannedLabels, requirementsOf } from '../fleet/node-labels.js';
import { isDeleted, type ManagedNode } from '../fleet/nodes.js';
import { hasFailingPods } from '../fleet/pods.js';
import { isHalted, type Pool } from '../fleet/pools.js';
import { isUnproven, revisionRole } from '../fleet/roles.js';
import type { Deciding } from '../pass/index.js';
import type { DisruptionBudgets } from './budgets.js';
import { policies, type Cause, type Policy } from './policy.js';

/** Why a node has to go. */
export interface Candidate {
  readonly policy: Policy;
  readonly message: string;
}

const because = (cause: Cause, message: string): Candidate => ({ policy: policies[cause], message });

/** The pool's nodes that have to go. It warns of those that it keeps against the usual rule. `tooFull` have no room for a daemon. */
export function findCandidatesIn(
  pass: Deciding<FleetView>,
  budgets: DisruptionBudgets,
  pool: Pool,
  tooFull: ReadonlyMap<ManagedNode, string>,
): Map<ManagedNode, Candidate> {
  const { fleet, clock, decisions } = pass;
  const opened = fleet.nodesOf(pool).filter((managed) => managed.openedAt !== undefined);
  const areTooMany = tooManyUnhealthy(fleet, pool);
  // Nodes that are still Ready may go for other causes, as a roll may be what cures them.
  const excused = new Set(areTooMany ? opened.filter(isDown) : []);
  if (areTooMany) decisions.warn(`NodePool ${pool.name}`, 'TooManyUnhealthy', describeUnhealthy(fleet, pool));
  const lifetime = parseDuration(pool.spec.expireAfter);
  const grace = parseDuration(pool.spec.disruption.unhealthyAfter);
  const requirements = requirementsOf(pool.spec);

  const unmetRequirement = (managed: ManagedNode): Candidate | undefined => {
    const { name, node, type, offering } = managed;
    const valueOf = (key: string): string | undefined =>
      type && key === labels.instanceType ? type.name : labelOf(node!.labels, key);
    const unmet = requirements.find((each) => !meets(each, valueOf(each.key)));
    if (!unmet || !pool.target) return undefined;
    const message = `does not meet the requirement ${describeRequirement(unmet)}`;
    const fresh = type && plannedLabels(type, offering, pool.target, fleet.observedCapacity.zoneKeys);
    if (!fresh || !matches(requirements, fresh)) return because('Outdated', `it ${message}`);
    decisions.warn(
      `Node ${name}`,
      'LabelsChanged',
      `${name} ${message}, as something changed its labels; it is kept, since a replacement would fare the same`,
    );
    return undefined;
  };

  // A time that lies ahead waits, or each replacement would be too old as well.
  const restarted = ({ createdAt }: ManagedNode): Candidate | undefined =>
    createdAt < (pool.replaceBefore ?? 0) && clock.reached(pool.replaceBefore!) && !isHalted(pool)
      ? because('Outdated', 'it is older than the last `rollout restart`')
      : undefined;

  const causeOf = (managed: ManagedNode): Candidate | undefined => {
    const node = managed.node!;
    if (managed.nodeClaim?.status.interrupted)
      return because('Interrupted', 'the cloud is taking the machine back');
    if (isDeleted(managed) && managed.phase === 'open') return because('Deleted', 'someone has deleted it');
    const mayRepair = !pool.problem && !excused.has(managed);
    if (pool.deleting && pool.spec.deletionPolicy !== 'Drain') return undefined;
    if (mayRepair && !node.ready && clock.reached(node.readyChangedAt + grace))
      return because('Unhealthy', `it has not been Ready for ${formatDuration(grace)}`);
    const ailment = mayRepair && !areTooMany ? ailmentOf(fleet, managed) : undefined;
    if (ailment && clock.reached(ailment.since + ailment.after))
      return because('Unhealthy', `it has had ${ailment.condition} for ${formatDuration(ailment.after)}`);
    if (pool.deleting) return because('PoolRemoved', `the pool ${pool.name} is deleted`);
    if (pool.sleep) return because('Asleep', `the schedule ${pool.sleep.name} has its pool asleep`);
    if (!mayRepair) return undefined;

    const role = revisionRole(fleet, pool, managed);
    if (role === 'failed') return because('FailedRevision', 'it is built from a revision that failed');
    // A canary that a new commit overtook gets no verdict. Its failing pods would hold up the roll that is to cure them.
    if (role === 'outdated' && isUnproven(managed, pool) && hasFailingPods(pass, pool, managed))
      return because('FailedRevision', 'its revision never passed, and pods fail on it');

    if (node.isToBeReplaced) return because('Requested', 'someone has asked for it to be replaced');
    const expired = clock.reached(managed.createdAt + lifetime)
      ? because('Expired', `it is older than ${formatDuration(lifetime)}`)
      : undefined;
    const outdated =
      (role === 'outdated' ? olderRevision(pool, managed) : undefined) ??
      unmetRequirement(managed) ??
      restarted(managed) ??
      (tooFull.has(managed) ? because('DaemonDoesNotFit', tooFull.get(managed)!) : undefined);
    // A roll that is suspended must not keep a node past its lifetime.
    if (outdated && expired && budgets.isSuspendedForLong(pool, outdated.policy)) return expired;
    return outdated ?? expired;
  };

  const candidates = new Map<ManagedNode, Candidate>();
  for (const managed of opened) {
    const candidate = causeOf(managed);
    if (candidate) candidates.set(managed, candidate);
  }
  if (pool.target && !pool.problem && !isHalted(pool))
    for (const managed of fleet.disruptableOf(pool))
      if (managed.isForeign)
        candidates.set(managed, because('Migrating', `it matches \`replaces\` of the pool ${pool.name}`));
  return candidates;
}

/** While the roll is halted, the nodes of older revisions are the good ones, and stay. */
function olderRevision(pool: Pool, { hash }: ManagedNode): Candidate | undefined {
  const { target } = pool;
  if (!target || isHalted(pool)) return undefined;
  const change = hash === target.hash ? 'a newer image' : `the template hash ${target.hash}`;
  return because('Outdated', `it is built from ${hash || 'an unknown template'}, and the pool has ${change}`);
}
