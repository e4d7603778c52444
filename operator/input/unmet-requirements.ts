import { labels, type Catalog, type InstanceType, type PoolSpec } from '../../crds/index.js';
import { offeringLabels, zoneLabels } from '../cloud/planning/index.js';
import { labelOf, meets, type Labels, type Requirement } from '../snapshot/selectors.js';
import { requirementsOf } from '../planner/index.js';

export interface Unmet {
  /** The one that rules out the last offering. */
  readonly requirement: Requirement;
  /** Absent for one that the pool implies by saying nothing. */
  readonly index?: number;
  /** Whether no offering meets it even by itself. */
  readonly isAlone: boolean;
  /** The values of its label that it could have had. */
  readonly offered: readonly string[];
  /** Set where those are too few. */
  readonly minValues?: number;
}

/** These follow from the node, the template or the account. */
const knownLater: readonly string[] = [labels.hostname, labels.templateHash, labels.tenancy, labels.zoneId];

/** Whatever is sold on demand may have been reserved. */
const withReservations = ({ offerings }: InstanceType): InstanceType['offerings'] =>
  offerings.flatMap((it) =>
    it.capacityType === 'on-demand' ? [it, { ...it, capacityType: 'reserved' }] : it,
  );

/** Why no offering of the catalog meets the pool's requirements. Empty if one does. */
export function unmetRequirements(name: string, spec: PoolSpec, catalog: Catalog): Unmet[] {
  const all = catalog.instanceTypes.flatMap((type) =>
    withReservations(type).map((offering): Labels => ({
      ...offeringLabels(type, offering),
      ...spec.labels,
      [labels.pool]: name,
      ...Object.fromEntries(zoneLabels.map((key) => [key, offering.zone])),
    })),
  );
  const unmet: Unmet[] = [];
  let left = all;
  requirementsOf(spec).forEach((requirement, index) => {
    if (knownLater.includes(requirement.key) && !all.some((each) => requirement.key in each)) return;
    const isMet = (each: Labels): boolean => meets(requirement, labelOf(each, requirement.key));
    const next = left.filter(isMet);
    if (next.length === 0) {
      const isAlone = !all.some(isMet);
      const offered = new Set((isAlone ? all : left).flatMap((each) => labelOf(each, requirement.key) ?? []));
      unmet.push({
        requirement,
        index: index < spec.requirements.length ? index : undefined,
        isAlone,
        offered: [...offered],
      });
    } else left = next;
  });
  if (unmet.length > 0) return unmet;
  return spec.requirements.flatMap(({ minValues = 0, ...requirement }, index) => {
    const offered = [...new Set(left.flatMap((each) => labelOf(each, requirement.key) ?? []))];
    return offered.length < minValues ? [{ requirement, index, isAlone: false, offered, minValues }] : [];
  });
}
