// Every way in which a pool's target passes or fails. A verdict is stored on the revision, and stands until a retry.
import { formatDuration, parseDuration } from '../../../crds/index.js';
import { tooManyUnhealthy } from '../fleet/health.js';
import type { Fleet, FleetView } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { isHalted, restartedAt, type Pool } from '../fleet/pools.js';
import { isOfTarget } from '../fleet/roles.js';
import type { LaunchFailure } from '../lifecycle/launch-failures.js';
import type { Deciding } from '../pass/index.js';
import { needsCanary, trialOf, workloadsOn } from './trial.js';
import { findingsOf } from './checks.js';
import { isReady } from './moved-pods.js';

/** Fails each target whose canary never opened. */
export function judgeLaunches(
  { fleet, decisions }: Deciding<FleetView>,
  failures: ReadonlyMap<ManagedNode, LaunchFailure>,
): void {
  for (const [{ pool }, { blames, reason, message }] of failures)
    if (blames === 'canary' && !isHalted(fleet.pools.get(pool)!))
      decisions.judge(pool, 'Failed', reason, message);
}

/** Passes or fails the pool's target by its open nodes, if they have shown enough. */
export function judgeTarget(pass: Deciding<FleetView>, pool: Pool): void {
  const { fleet, clock, decisions } = pass;
  const { name, target } = pool;
  if (!target || pool.problem || pool.deleting || !pool.isRecorded) return;
  if (!needsCanary(fleet, pool)) {
    if (pool.verdict) return;
    const first = fleet.nodesOf(pool).find((it) => it.phase === 'open' && isOfTarget(it, pool));
    if (first) decisions.judge(name, 'Good', 'Opened', `${first.name} opened`);
    return;
  }
  // The NodeClaim controller notes this on the revision, as the claim is gone before any pass could see it.
  if (!pool.verdict && (target.nodeLostAt ?? 0) > restartedAt(pool)) {
    const message = 'the machine of a canary ended, with no notice from the cloud';
    return decisions.judge(name, 'Failed', 'Vanished', message);
  }

  const trial = trialOf(pass, pool);
  const isForecast = fleet.mode === 'forecast';
  const findings = isForecast || pool.verdict ? [] : findingsOf(pass, pool, trial);
  // While the other nodes are down too, the canary is not to blame.
  const fatal = tooManyUnhealthy(fleet, pool)
    ? undefined
    : findings.find(({ failsAt }) => clock.reached(failsAt));
  if (fatal) return decisions.judge(name, 'Failed', fatal.reason, fatal.message);

  const soak = parseDuration(pool.spec.rollout.soak);
  const soaked = trial.proving.filter(
    (canary) => isForecast || clock.reached(soakedAt(fleet, canary, soak, trial.isIdle)),
  );
  if (findings.length > 0 || soaked.length < trial.wanted) return;
  const names = soaked.map((canary) => canary.name).join(', ');
  const what = trial.isIdle ? 'stayed Ready in a pool with no pods' : 'held Ready pods';
  decisions.judge(name, 'Good', 'Soaked', `${names} ${what} for ${formatDuration(soak)}`);
}

function soakedAt(fleet: Fleet, canary: ManagedNode, soak: number, isIdle: boolean): number {
  const openedAt = canary.openedAt!;
  if (isIdle) return Math.max(openedAt, canary.node!.readyChangedAt) + soak;
  const readySince = Math.min(
    ...workloadsOn(fleet, canary)
      .filter(isReady)
      .map((pod) => pod.readySince!),
  );
  // Short jobs come and go, and none of them would last the soak. A node that runs such pods passes after three soaks.
  const podsComeAndGo = readySince < Infinity && fleet.cluster.lastPodLeftAt.has(canary.name);
  return Math.min(Math.max(openedAt, readySince) + soak, podsComeAndGo ? openedAt + 3 * soak : Infinity);
}
