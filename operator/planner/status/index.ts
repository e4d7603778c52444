// Status tells people what a pass found, and changes nothing in the cluster. `pool-status.ts` reports on each pool,
// `explain.ts` answers for one pod or node, and this file gathers the warnings that belong to no decision.
import { reservationSelectorOf } from '../../cloud/planning/index.js';
import { safeToEvict } from '../../snapshot/protection.js';
import type { DisruptionView } from '../disruption/index.js';
import type { FleetView } from '../fleet/index.js';
import { jobsOn } from '../fleet/pods.js';
import type { Deciding } from '../pass/index.js';
import { warnOfKarpenterSelectors } from './karpenter-selectors.js';
import { warnOfPolicy } from './policy.js';
import { warnOfStoredRecords } from './stored-records.js';
import { warnOfUnprovisionedVolumes, type Unprovisioned } from './unprovisioned-volumes.js';

export function addWarnings(pass: Deciding<DisruptionView>, unprovisioned: readonly Unprovisioned[]): void {
  warnOfMissingDaemonSets(pass);
  warnOfStrayNodes(pass);
  warnOfSupply(pass);
  warnOfPolicy(pass);
  warnOfLongJobs(pass);
  warnOfUnadmittedGangs(pass);
  warnOfUnprovisionedVolumes(pass, unprovisioned);
  warnOfStoredRecords(pass);
  warnOfKarpenterSelectors(pass);
}

function warnOfMissingDaemonSets({ fleet, decisions }: Deciding<FleetView>): void {
  for (const { name, spec } of fleet.pools.values())
    for (const awaited of spec.startup.waitFor)
      if (!fleet.cluster.daemonSets.has(awaited))
        decisions.warn(
          `NodePool ${name}`,
          'DaemonSetMissing',
          `startup.waitFor names the DaemonSet ${awaited}, which does not exist, so new nodes open without it`,
        );
}

/** Volcano takes a moment to admit any group. */
const admissionMs = 60_000;

function warnOfUnadmittedGangs({ fleet: { cluster }, clock, decisions }: Deciding<FleetView>): void {
  for (const [key, { unadmittedSince }] of cluster.podGroups)
    if (
      unadmittedSince !== undefined &&
      cluster.pods.inGroup(key).size === 0 &&
      clock.reached(unadmittedSince + admissionMs)
    )
      decisions.warn(
        `PodGroup ${key}`,
        'GangHasNoPods',
        `Volcano has not admitted the pod group ${key}, which so has no pods to launch for; if it waits for nodes, take the action enqueue out of Volcano's configuration`,
      );
}

function warnOfSupply({ fleet, decisions }: Deciding<FleetView>): void {
  for (const { name, spec, supply, committed } of fleet.pools.values()) {
    const template = `NodeTemplate ${spec.templateRef.name}`;
    for (const message of supply.warnings ?? []) decisions.warn(template, 'CloudWarning', message);
    for (const zone of supply.shiftedZones ?? [])
      decisions.warn(
        `NodePool ${name}`,
        'ZonalShift',
        `a zonal shift has moved traffic away from ${zone}, so no node is launched or removed there until it ends`,
      );
    if (
      fleet.mode === 'forecast' &&
      !supply.reservations &&
      reservationSelectorOf(committed?.blueprint.template)
    )
      decisions.warn(
        template,
        'ReservationsUnknown',
        'only the cloud can say which reservations it selects, so the plan uses none of them',
      );
  }
}

function warnOfStrayNodes({ fleet, decisions }: Deciding<FleetView>): void {
  for (const { name, pool, offering } of fleet.nodes) {
    if (!fleet.pools.has(pool))
      decisions.warn(
        `Node ${name}`,
        'PoolMissing',
        `${name} belongs to the pool ${pool}, which does not exist; it is left alone`,
      );
    if (offering.price === 0)
      decisions.warn(
        `Node ${name}`,
        'PriceUnknown',
        `the catalog has no price for ${offering.instanceType} in ${offering.zone}, so costs leave ${name} out`,
      );
  }
}

const longWaitMs = 86_400_000;

/** A forecast warns at once, as it shows such a node going with its wave. */
function warnOfLongJobs(pass: Deciding<DisruptionView>): void {
  const { fleet, clock, decisions } = pass;
  const isForecast = fleet.mode === 'forecast';
  for (const managed of fleet.disruptable) {
    const { name, node } = managed;
    const [job] = node?.draining || (isForecast && decisions.hasStarted(name)) ? jobsOn(pass, managed) : [];
    if (!job || !(isForecast || clock.reached(node!.draining!.since + longWaitMs))) continue;
    decisions.warn(
      `Node ${name}`,
      'WaitsForJobs',
      `${name} ${isForecast ? 'goes only once' : 'has been cordoned for over a day, until'} ${job.name} has finished; to evict the pod, annotate it ${safeToEvict}=true`,
    );
  }
}
