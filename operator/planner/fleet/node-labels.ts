// The labels that a pool asks of its nodes, and those that a new one will have.
import {
  karpenterCapacityType,
  labels,
  type InstanceType,
  type Offering,
  type PoolSpec,
} from '../../../crds/index.js';
import { offeringLabels } from '../../cloud/planning/index.js';
import { launchHashOf, type Revision } from '../../snapshot/pool.js';
import { meets, type Labels, type Selector } from '../../snapshot/selectors.js';

/** A pool's requirements, with those that it implies by saying nothing. */
export function requirementsOf({ requirements, capacity }: PoolSpec): Selector {
  const capacityTypes = capacity?.spotPercent ? ['on-demand', 'spot'] : ['on-demand'];
  const implied = [
    { key: labels.capacityType, twin: karpenterCapacityType, values: capacityTypes },
    { key: labels.arch, twin: 'beta.kubernetes.io/arch', values: ['amd64'] },
  ];
  return [
    ...requirements,
    ...implied
      .filter(({ key, twin }) => !requirements.some((it) => it.key === key || it.key === twin))
      .map(({ key, values }) => ({ key, operator: 'In', values })),
  ];
}

export const allowsCapacityType = (spec: PoolSpec, capacityType: string): boolean =>
  requirementsOf(spec).every((it) => it.key !== labels.capacityType || meets(it, capacityType));

export const newHostname = '(new)';

/** The labels that a node will have once its CSI drivers have added theirs. Its hostname is a stand-in. */
export function plannedLabels(
  type: InstanceType,
  offering: Pick<Offering, 'zone' | 'capacityType'>,
  revision: Revision,
  zoneKeys: readonly string[],
  ofMachine: Labels = offeringLabels(type, offering, revision.blueprint.template),
): Labels {
  // One literal, as an object that gains this many keys one by one takes several times the memory.
  return {
    ...ofMachine,
    ...revision.blueprint.labels,
    ...Object.fromEntries(zoneKeys.map((key) => [key, offering.zone])),
    [labels.pool]: revision.pool,
    [labels.templateHash]: launchHashOf(revision),
    [labels.hostname]: newHostname,
  };
}
