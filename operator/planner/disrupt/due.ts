import { formatDuration, parseDuration } from '../../../crds/index.js';
import { describeRequirement, labelOf, matches, meets } from '../../snapshot/selectors.js';
import type { Fleet } from '../fleet/fleet.js';
import { hasFailedRevision, isBuiltFrom, isUnproven, type Member } from '../fleet/members.js';
import { isHalted, type Pool } from '../fleet/pools.js';
import { plannedLabels, requirementsOf } from '../fleet/node-labels.js';
import type { RemovalReason } from '../types.js';

/** Why a node has to go, money aside. */
export interface Due {
  readonly reason: RemovalReason;
  readonly message: string;
  /** It is built from a revision that failed, so only the budget and a freeze make it wait. */
  readonly isFailed?: boolean;
  /** Why an outdated node has to go even while its roll is held. */
  readonly otherwise?: Due;
}

/** Above this share of a pool, unhealthy nodes are taken for a fault of the network or the control plane. */
const mostUnhealthy = 0.2;

const isDown = ({ phase, node }: Member): boolean => phase === 'open' && !node!.ready;

/** So many nodes are not Ready that the fault is not theirs. A revision that never passed explains its own nodes. */
export function isEpidemic(fleet: Fleet, pool: Pool): boolean {
  const members = fleet.membersOf(pool);
  if (!members.some(isDown)) return false;
  const trusted = members.filter((member) => member.openedAt !== undefined && !isUnproven(member, pool));
  return trusted.filter(isDown).length > Math.ceil(trusted.length * mostUnhealthy);
}

/** The opened nodes of the pool that have to go. */
export function dueIn(fleet: Fleet, pool: Pool): Map<Member, Due> {
  const opened = fleet.membersOf(pool).filter((member) => member.openedAt !== undefined);
  const excused = new Set(isEpidemic(fleet, pool) ? opened.filter(isDown) : []);
  if (excused.size > 0) {
    fleet.warn(
      `NodePool ${pool.name}`,
      'TooManyUnhealthy',
      `${excused.size} of ${opened.length} nodes are not Ready, so none is replaced; check the network and the control plane`,
    );
  }
  const lifetime = parseDuration(pool.spec.expireAfter);
  const grace = parseDuration(pool.spec.disruption.unhealthyAfter);
  const driftOf = drift(fleet, pool);

  const dueOf = (member: Member): Due | undefined => {
    const node = member.node!;
    if (member.claim?.status.interrupted)
      return { reason: 'Interrupted', message: 'the cloud is taking the machine back' };
    if (pool.deleting)
      return pool.spec.deletionPolicy === 'Drain'
        ? { reason: 'PoolRemoved', message: `the pool ${pool.name} is deleted` }
        : undefined;
    if (pool.problem || excused.has(member)) return undefined;
    if (!node.ready && fleet.reached(node.readyChangedAt + grace))
      return { reason: 'Unhealthy', message: `it has not been Ready for ${formatDuration(grace)}` };
    if (hasFailedRevision(member, pool))
      return { reason: 'Drifted', message: 'it is built from a revision that failed', isFailed: true };
    if (isFailingUntried(fleet, pool, member))
      return { reason: 'Drifted', message: 'its revision never passed, and pods fail on it', isFailed: true };
    const expiry: Due | undefined = fleet.reached(member.createdAt + lifetime)
      ? { reason: 'Expired', message: `it is older than ${formatDuration(lifetime)}` }
      : undefined;
    const drifted = driftOf(member);
    return drifted ? { ...drifted, otherwise: expiry } : expiry;
  };
  const due = new Map<Member, Due>();
  for (const member of opened) {
    const cause = dueOf(member);
    if (cause) due.set(member, cause);
  }
  if (pool.target && !pool.problem && !isHalted(pool)) {
    const message = `it matches \`replaces\` of the pool ${pool.name}`;
    for (const member of fleet.chargesOf(pool))
      if (member.isForeign) due.set(member, { reason: 'Drifted', message });
  }
  return due;
}

/** A canary that a new commit overtook gets no verdict. Its failing pods would hold up the roll that is to cure them. */
function isFailingUntried(fleet: Fleet, pool: Pool, member: Member): boolean {
  return (
    isUnproven(member, pool) &&
    !isBuiltFrom(member, pool.target!, pool) &&
    hasFailingPods(fleet, pool, member)
  );
}

/** A workload pod on it has gone a whole soak without being Ready. */
export function hasFailingPods(fleet: Fleet, pool: Pool, member: Member): boolean {
  const soak = parseDuration(pool.spec.rollout.soak);
  return [...fleet.snapshot.cluster.pods.on(member.name)].some(
    ({ role, readySince, boundAt }) =>
      role === 'workload' && readySince === undefined && fleet.reached(boundAt + soak),
  );
}

function drift(fleet: Fleet, pool: Pool): (member: Member) => Due | undefined {
  const { target } = pool;
  const requirements = requirementsOf(pool.spec);
  return (member) => {
    if (!target) return undefined;
    if (!isBuiltFrom(member, target, pool) && !isHalted(pool)) {
      const change = member.hash === target.hash ? 'a newer image' : `the template hash ${target.hash}`;
      return {
        reason: 'Drifted',
        message: `it is built from ${member.hash || 'an unknown template'}, and the pool has ${change}`,
      };
    }
    const nodeLabels = member.node!.labels;
    const unmet = requirements.find(
      (requirement) => !meets(requirement, labelOf(nodeLabels, requirement.key)),
    );
    if (!unmet) return undefined;
    const message = `does not meet the requirement ${describeRequirement(unmet)}`;
    const fresh = member.type && plannedLabels(member.type, member.offering, target, fleet.lessons.zoneKeys);
    if (!fresh || !matches(requirements, fresh)) return { reason: 'Drifted', message: `it ${message}` };
    fleet.warn(
      `Node ${member.name}`,
      'LabelsChanged',
      `${member.name} ${message}, as something changed its labels; it is kept, since a replacement would fare the same`,
    );
    return undefined;
  };
}
