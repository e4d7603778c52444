// Every way in which a pool's target passes or fails. A verdict is stored on the revision, and stands until a retry.
import { formatDuration, parseDuration, type Conclusion, type Verdict } from '../../../crds/index.js';
import { sum } from '../../snapshot/collections.js';
import { tooManyDown } from '../fleet/health.js';
import type { FleetView } from '../fleet/index.js';
import { variantOf, type ManagedNode } from '../fleet/nodes.js';
import { movablePodsOn } from '../fleet/pods.js';
import { restartedAt, type Pool } from '../fleet/pools.js';
import { allowsArchitecture, architecturesWith, isLeftByUndo, trialId } from '../fleet/proof.js';
import { isOfTarget, isOnTrial } from '../fleet/roles.js';
import type { LaunchFailure } from '../lifecycle/launch-failures.js';
import type { Deciding } from '../pass/index.js';
import type { Step } from '../step.js';
import { evidenceOf, lastRecordOf } from './evidence.js';
import { firstCanariesOf } from './first-canaries.js';
import { trialsOf, type Trial } from './trial.js';

type Outcome = Pick<Conclusion, 'result' | 'reason' | 'message'>;

/** The target fails as a whole only if it is proved on no other architecture. The first failure stands. */
function conclude(pass: Deciding<FleetView>, pool: Pool, architecture: string, outcome: Outcome): void {
  const { fleet, clock, decisions } = pass;
  const old = decisions.verdicts.get(pool.name) ?? pool.verdict;
  if (old?.result === 'Failed' || old?.architectures?.[architecture]?.result === 'Failed') return;
  const record =
    decisions.memory.trials[trialId(pool, architecture)] ?? lastRecordOf(fleet, pool, architecture);
  const isProvedElsewhere = architecturesWith(old, 'Good').some((it) => it !== architecture);
  const own = { ...outcome, at: clock.now };
  const message = isProvedElsewhere ? `on ${architecture}, ${outcome.message}` : outcome.message;
  decisions.judge(pool.name, {
    ...(old && isProvedElsewhere ? old : own),
    architectures: {
      ...old?.architectures,
      [architecture]: { ...own, message, ...(record && { evidence: evidenceOf(record) }) },
    },
  });
}

/** Fails each target whose canary never opened. */
export function judgeLaunches(
  pass: Deciding<FleetView>,
  failures: ReadonlyMap<ManagedNode, LaunchFailure>,
): void {
  for (const [{ pool, architecture }, { blames, reason, message }] of failures)
    if (blames === 'canary')
      conclude(pass, pass.fleet.pools.get(pool)!, architecture, { result: 'Failed', reason, message });
}

/** Passes or fails the pool's target by its nodes, where they have shown enough. */
export function judgeTarget(pass: Deciding<FleetView>, pool: Pool): void {
  const { fleet, clock, decisions } = pass;
  const { name, target, verdict } = pool;
  if (!target || pool.deleting || !(pool.isRecorded || pool.problem)) return;
  if (verdict?.result === 'Good' && !verdict.architectures)
    return decisions.judge(name, narrowed(pass, pool, verdict));
  const opened = (message: string): void =>
    decisions.judge(name, { result: 'Good', at: clock.now, reason: 'Opened', message, architectures: {} });
  const isAwaited = isOnTrial(fleet, pool);
  if (!verdict && !isAwaited) {
    const first = fleet.nodesOf(pool).find((it) => it.phase === 'open' && isOfTarget(it, pool));
    if (first) opened(`${first.name} opened`);
  }

  const trials = trialsOf(pass, pool);
  for (const trial of trials) {
    const failure = failureOf(pass, pool, trial);
    if (failure) return conclude(pass, pool, trial.architecture, { result: 'Failed', ...failure });
  }

  const soak = parseDuration(pool.spec.rollout.soak);
  const names = (nodes: readonly ManagedNode[]): string =>
    nodes
      .slice(0, Math.max(3, pool.spec.rollout.canary))
      .map((it) => it.name)
      .join(', ');
  if (isAwaited) {
    const { open, wanted, isIdle } = firstCanariesOf(pass, pool, trials);
    if (trials.some(({ findings }) => findings.length > 0)) return;
    if (isIdle || assumesJobsPass(pass, pool, trials)) {
      const steady = open.filter(
        ({ openedAt = 0, node }) =>
          fleet.mode === 'forecast' || clock.reached(Math.max(openedAt, node!.readyChangedAt) + soak),
      );
      if (steady.length > 0)
        opened(`${names(steady)} stayed Ready in a pool with no pods for ${formatDuration(soak)}`);
      return;
    }
    if (sum(trials, ({ soaked }) => soaked.length) < wanted) return;
  }
  for (const { architecture, holding, soaked, findings } of trials) {
    const wanted = Math.max(1, Math.min(pool.spec.rollout.canary, holding.length));
    if (findings.length > 0 || soaked.length < wanted) continue;
    const message = `${names(soaked)} held Ready pods for ${formatDuration(soak)}`;
    conclude(pass, pool, architecture, { result: 'Good', reason: 'Soaked', message });
  }
}

/** Those that the pass has reached, and a note on each that an undo has ended, as the pool remembers only its latest undo. */
export function verdictsToStore({ fleet, decisions }: Deciding<FleetView>): Step['verdicts'] {
  return [...fleet.pools.values()].flatMap((pool) => {
    const { target, undo, revisions } = pool;
    const reached = decisions.verdicts.get(pool.name);
    const undone = revisions.flatMap((revision) => {
      const { name, verdict, number } = revision;
      const isNews = verdict?.result === 'Good' && verdict.undoneAt === undefined;
      return undo && isNews && number > target!.number && isLeftByUndo(revision, pool)
        ? { revision: name!, verdict: { ...verdict, undoneAt: undo.at } }
        : [];
    });
    return [
      ...(reached && target!.name !== undefined ? [{ revision: target!.name, verdict: reached }] : []),
      ...undone,
    ];
  });
}

function failureOf(view: FleetView, pool: Pool, trial: Trial): Omit<Outcome, 'result'> | undefined {
  // The NodeClaim controller notes this on the revision, as the claim is gone before any pass could see it.
  const lostAt = pool.target!.nodeLostAt ?? 0;
  const hasLostNode = !pool.verdict || trial.record.nodes.some((name) => !view.fleet.node(name));
  if (trial.kind === 'canary' && hasLostNode && lostAt > Math.max(restartedAt(pool), trial.record.since))
    return { reason: 'Vanished', message: 'the machine of a canary ended, with no notice from the cloud' };
  // While the other nodes are down too, the canary is not to blame.
  if (tooManyDown(view.fleet, pool)) return undefined;
  const fatal = trial.findings.find(({ failsAt }) => view.clock.reached(failsAt));
  return fatal && { reason: fatal.reason, message: fatal.message };
}

/** A forecast makes no new Jobs, so it takes those that would prove a pool of Jobs to have come. */
function assumesJobsPass(view: FleetView, pool: Pool, trials: readonly Trial[]): boolean {
  return (
    view.fleet.mode === 'forecast' &&
    trials.every(({ holding }) => holding.length === 0) &&
    view.fleet.disruptableOf(pool).every((it) => movablePodsOn(view, it).length === 0)
  );
}

/**
 * A Good verdict that names no architecture is taken to hold for those that its nodes have, or else for those that the
 * pool allows. Storing that now means that one which is allowed later gets its canary.
 */
function narrowed({ fleet }: FleetView, pool: Pool, verdict: Verdict): Verdict {
  const running = fleet.nodesOf(pool).flatMap((it) => (isOfTarget(it, pool) ? it.architecture : []));
  const allowed = fleet.catalog.instanceTypes
    .map(({ labels }) => variantOf(labels))
    .filter(
      (architecture, at, all) =>
        all.indexOf(architecture) === at && allowsArchitecture(pool.spec, architecture),
    );
  const architectures = [...new Set(running.length > 0 ? running : allowed)].sort();
  return { ...verdict, architectures: Object.fromEntries(architectures.map((it) => [it, verdict])) };
}
