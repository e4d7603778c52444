import { hasAccelerators, labels } from '../../../crds/index.js';
import type { PlanningRules } from '../planning/rules.js';
import { burstSurcharge, diskCost, isBurstable } from './extra-costs.js';
import { asLaunched, objectionTo, resourcesOnRequest } from './launched-type.js';

const tenancies = { default: { [labels.tenancy]: 'default' }, dedicated: { [labels.tenancy]: 'dedicated' } };

export const awsPlanningRules: PlanningRules = {
  zoneLabels: [labels.ebsZone],
  capacityTypeLabels: ['eks.amazonaws.com/capacityType'],
  // A cluster placement group lies in one zone.
  zoneSelector: ({ aws }) =>
    aws && [aws.placementGroup, aws.subnets.map(({ id, tags }) => [id, Object.entries(tags).sort()]).sort()],
  reservationSelector: ({ aws }) =>
    aws?.capacityReservations?.length ? aws.capacityReservations : undefined,
  resourcesOnRequest,
  asLaunched,
  objection: objectionTo,
  labels: ({ aws }) => aws && tenancies[aws.tenancy ?? 'default'],
  isExotic: (own) => own[labels.size]?.startsWith('metal') === true || hasAccelerators(own),
  ephemeralStorage(type, { aws }) {
    const gigabytes = aws?.instanceStore === 'RAID0' ? Number(type.labels[labels.localNvme] ?? 0) : 0;
    return gigabytes > 0 ? gigabytes * 1e9 : undefined;
  },
  diskCost: ({ aws, disks }) => aws && disks.reduce((total, disk) => total + diskCost(disk), 0),
  surcharge: (type) => (isBurstable(type) ? burstSurcharge(type) : undefined),
  optInLabels(type) {
    // A pool that asks for Nitro means to rule out Xen, and not to have burstable types.
    const keys = [
      ...(isBurstable(type) ? [labels.category] : []),
      ...(type.labels[labels.hypervisor] === 'xen' ? [labels.hypervisor] : []),
    ];
    return keys.length > 0 ? keys : undefined;
  },
  // `us-east-1a` and `us-east-1-bos-1a` lie in `us-east-1`.
  regionOf: (zone) => /^[a-z]+(-[a-z]+)+-[0-9]+/.exec(zone)?.[0],
};
