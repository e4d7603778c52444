// What a template can reach in the account today, for its status and so for the planner.
import { type Exclusion, labels, type TemplateSpec } from '../../../crds/index.js';
import type { Network } from '../cloud.js';
import type { Account } from './account.js';
import { doubtsAbout } from './check.js';
import { type PlacementGroup, zonesWithin } from './placement-groups.js';
import { oneOf } from './setbacks.js';
import { settingsOf } from './settings.js';
import { unplannedSettings } from './user-data/kubelet-settings.js';

export type AwsNetwork = Network & Required<Pick<Network, 'subnets' | 'securityGroups' | 'zones'>>;

/** Throws TemplateRejected. It makes the instance profile of a role, which takes seconds to reach EC2. */
export async function networkOf(
  account: Account,
  template: TemplateSpec,
  signal: AbortSignal,
): Promise<AwsNetwork> {
  const settings = settingsOf(template);
  const { subnets, securityGroups, warnings } = await account.lookup.placement(settings, signal);
  const reached = [...new Set(subnets.map(({ zone }) => zone))].sort();
  const [reserved, group, images, ...others] = await Promise.all([
    account.reservations.of(template, reached, signal),
    account.placementGroups.of(settings, signal),
    account.images.lately(template, signal),
    account.profiles.ensure(settings, signal),
    account.snapshots.check(template, signal),
    account.shifts.refresh(signal),
  ]);
  const zones = zonesWithin(group.value, reached, reserved.reservations);
  const shifted = subnets.filter(({ zoneId }) => account.shifts.isShifted(zoneId)).map(({ zone }) => zone);
  const exclusions = group.value ? await typesOutside(account, group.value, signal) : [];
  const reservations = reserved.reservations
    .filter(({ zone }) => zones.includes(zone))
    .map(({ id, instanceType, zone, available, inUse }) => ({ id, instanceType, zone, available, inUse }));
  const all = [
    ...[...unplannedSettings(template), ...doubtsAbout(template)].map(
      (it) => `${it.problem}; ${it.fix ?? ''}`,
    ),
    ...[...images.warnings, ...warnings, ...reserved.warnings, group.warning, ...others],
    ...[...account.regional.warnings, account.statusChecks.warning],
  ].flatMap((warning) => warning ?? []);
  return {
    subnets: subnets.map(({ id }) => id),
    securityGroups: [...securityGroups],
    zones,
    ...(shifted.length > 0 && { shiftedZones: [...new Set(shifted)].sort() }),
    ...(exclusions.length > 0 && { exclusions }),
    ...(settings.capacityReservations?.length && { reservations }),
    ...(all.length > 0 && { warnings: all }),
  };
}

async function typesOutside(
  account: Account,
  group: PlacementGroup,
  signal: AbortSignal,
): Promise<Exclusion[]> {
  const names = (await account.regional.types(signal))
    .filter(({ strategies }) => strategies && !strategies.includes(group.strategy))
    .map(({ shape }) => shape.name);
  const message = `its type cannot join the ${group.strategy} placement group ${group.name}`;
  return names.length > 0 ? [{ requirements: [oneOf(labels.instanceType, names)], message }] : [];
}
