// Every backoff that holds up or steers a pool's launches and drains, with its end. No wait of ours is silent.
import { offeringKey } from '../../../crds/index.js';
import { compareText } from '../../snapshot/metadata.js';
import { matches } from '../../snapshot/selectors.js';
import type { Pool } from '../fleet/pools.js';
import { avoidedUntil, failedOfferings } from '../fleet/suspects.js';
import type { SchedulingView } from '../provisioning/view.js';
import { describeWorkload } from '../provisioning/waste.js';

export interface Hold {
  readonly reason: string;
  readonly message: string;
  /** In ISO 8601. */
  readonly until: string;
}

/** The widest come first. */
export function holdsOf(view: SchedulingView, pool: Pool): Hold[] {
  const { fleet, clock, launchOptions, workloadHolds, decisions } = view;
  const { backoffs, memory } = decisions;
  const hold = (reason: string, until: number, message: string): Hold[] =>
    clock.reached(until) ? [] : [{ reason, message, until: new Date(until).toISOString() }];
  const ofKind = (
    kind: Parameters<typeof backoffs.get>[0],
    subject: string,
    reason: string,
    effect: string,
  ): Hold[] => {
    const backoff = backoffs.get(kind, subject);
    return backoff ? hold(reason, backoff.until, `${effect}, as ${backoff.message}`) : [];
  };
  const failed = [...failedOfferings(memory)].flatMap(([id, all]) =>
    id.startsWith(`${pool.name}/`) ? all.map((it) => ({ ...it, until: avoidedUntil(all, it) })) : [],
  );
  const soldOut = Object.keys(memory.soldOut).sort();
  const offered =
    soldOut.length > 0
      ? launchOptions.cached(`offerings of ${pool.name}`, () => {
          const options = launchOptions.list(launchOptions.ofPool(pool.name));
          return new Set(options.map(({ offering }) => offeringKey(offering)));
        })
      : undefined;
  const workloads = [...new Set(workloadHolds.values())]
    .filter(({ pools }) => pools.includes(pool.name))
    .sort((a, b) => compareText(a.workload, b.workload));
  const { sleep } = pool;
  return [
    ...(sleep ? hold('Asleep', sleep.until, `the schedule ${sleep.name} has the pool asleep`) : []),
    ...ofKind('launch', pool.name, 'BackingOff', 'the pool launches nothing'),
    ...ofKind('probe', pool.name, 'AwaitsProbe', 'one node will test what was learned'),
    ...workloads.flatMap(({ workload, until, message }) =>
      hold('WorkloadBackingOff', until, `${describeWorkload(workload)} ${message}`),
    ),
    ...failed.flatMap(({ instanceType, zone, until, message }) =>
      hold('LaunchFailed', until, `${instanceType} in ${zone} is avoided, as ${message}`),
    ),
    ...ofKind('headroom', pool.name, 'HeadroomBackingOff', 'no node is launched for headroom'),
    ...backoffs
      .subjects('gang')
      .flatMap((gang) => ofKind('gang', gang, 'GangBackingOff', `no node is launched for ${gang}`)),
    ...backoffs.subjects('consolidate').flatMap((subject) => {
      const [name, workload] = subject.split(' ');
      if (name !== pool.name || !workload) return [];
      const effect = `no pod of ${describeWorkload(workload)} is moved to save money`;
      return ofKind('consolidate', subject, 'ConsolidationBackingOff', effect);
    }),
    ...fleet
      .disruptableOf(pool)
      .flatMap(({ name }) => ofKind('drain', name, 'DrainBackingOff', `${name} is left alone`)),
    ...(memory.exclusions ?? []).flatMap(({ requirements, message, until }) => {
      const covered = launchOptions.where(`excluded ${JSON.stringify(requirements)}`, (it) =>
        matches(requirements, it.labels),
      );
      const isAffected = launchOptions.both(covered, launchOptions.ofPool(pool.name)).share > 0;
      return isAffected ? hold('SoldOut', until, message) : [];
    }),
    ...soldOut.flatMap((key) =>
      offered!.has(key) ? hold('SoldOut', memory.soldOut[key]!, `${key} is sold out`) : [],
    ),
  ];
}
