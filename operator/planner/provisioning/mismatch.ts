// Says how a node that was launched in vain differed from its plan.
import { labelOf, describeTaint } from '../../snapshot/selectors.js';
import { describeDifference, describeFigure, differencesOf } from '../fleet/differences.js';
import { lastingTaintsOn, predictionFor } from '../fleet/expected.js';
import { isEmpty } from '../fleet/index.js';
import { isLocalStorage } from '../fleet/local-storage.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { revisionOf } from '../fleet/roles.js';
import type { SchedulingView } from './view.js';

const mostTold = 3;

export function mismatchOf({ fleet, abandoned }: SchedulingView, managed: ManagedNode): string {
  const { name, node, type, offering } = managed;
  const subject = `${name} (${offering.instanceType} in ${offering.zone})`;
  const pool = fleet.pools.get(managed.pool);
  const revision = pool && revisionOf(managed, pool);
  if (!node || abandoned.has(managed)) return `${subject} never ${node ? 'opened' : 'joined'}`;
  if (!revision || !type) return `${subject} did not take its pods`;
  const taints = lastingTaintsOn(fleet, managed)
    .filter(
      ({ key, effect }) =>
        effect !== 'PreferNoSchedule' && !revision.blueprint.taints.some((it) => it.key === key),
    )
    .map((taint) => `the taint ${describeTaint(taint)}`);
  const differences = differencesOf(fleet, pool, managed);
  const told = (isLabel: boolean): string[] =>
    differences
      .filter(({ kind }) => kind !== 'Taint' && (kind === 'Label') === isLabel)
      .map(describeDifference);
  const short = Object.entries(fleet.observedCapacity.expected(pool, revision, type).allocatable)
    .filter(([resource, expected]) => (node.allocatable[resource] ?? 0) < expected)
    .map(([resource, expected]) => describeFigure(resource, node.allocatable[resource] ?? 0, expected));
  const lacking = Object.keys(predictionFor(fleet, managed)?.labels ?? {})
    .filter((key) => !isLocalStorage(key) && !fleet.zoneKeys.includes(key))
    .filter((key) => labelOf(node.labels, key) === undefined)
    .map((key) => `no label ${key}`);
  const found = [...taints, ...told(false), ...short, ...lacking, ...told(true)].slice(0, mostTold);
  const use = isEmpty(fleet, managed) ? '' : ', and other pods took its room';
  return found.length > 0
    ? `${subject} had ${found.join(', ')}${use}`
    : `${subject} was as planned${use || ', and the scheduler did not use it'}`;
}
