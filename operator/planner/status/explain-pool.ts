// `poolwright explain pool/NAME`: what the pool's nodes have taught the planner, and all that it is waiting for.
import { byKey, describeAmount, type Fact, type ObservedShape } from '../../../crds/index.js';
import type { Revision } from '../../snapshot/pool.js';
import type { DisruptionView } from '../disruption/index.js';
import { describeDifference, describeFigure } from '../fleet/differences.js';
import { typeNamed } from '../fleet/nodes.js';
import type { Pool } from '../fleet/pools.js';
import type { Step } from '../step.js';
import type { Explanation } from '../types.js';
import { holdsOf } from './holds.js';

type Detail = Explanation['details'][number];

export function describePool(
  { step, view }: { readonly step: Step; readonly view: DisruptionView },
  pool: Pool,
): Explanation {
  const { name, launchable } = pool;
  const { message, rolledOut, status } = step.pools.find((report) => report.name === name)!;
  const retry = `\`poolwright rollout retry ${name}\``;
  const learned = launchable.flatMap((revision) => {
    const topic = launchable.length > 1 ? `learned of ${revision.name ?? revision.hash}` : 'learned';
    const told = [
      ...view.fleet.learned.of(revision).map(describeFact),
      ...describeShapes(view, pool, revision),
    ];
    return told.map((each) => ({ topic, message: each }));
  });
  const forget: Detail = {
    topic: 'to forget',
    message: `run ${retry}. Nodes that still run teach the same again, so mend or replace those first`,
  };
  return {
    subject: `pool/${name}`,
    summary: message,
    details: [
      ...(rolledOut.done ? [] : [{ topic: rolledOut.reason, message: rolledOut.message }]),
      ...(status.overrides ?? []).map((each) => ({ topic: 'override', message: each })),
      ...holdsOf(view, pool).map((it) => ({
        topic: it.reason,
        message: `${it.message} (until ${it.until})`,
      })),
      ...(status.blocked ?? []).map((it) => ({ topic: 'blocked', message: `${it.node}: ${it.message}` })),
      ...step.warnings.flatMap(({ object, reason, message: warning }) =>
        object === `NodePool ${name}` ? { topic: reason, message: warning } : [],
      ),
      ...(learned.length > 0
        ? [...learned, forget]
        : [{ topic: 'learned', message: 'no node has differed from its plan' }]),
    ],
  };
}

function describeFact(fact: Fact): string {
  const { instanceTypes, zones, witnesses, isCarried } = fact;
  const scope = instanceTypes
    ? `${instanceTypes.join(', ')} nodes`
    : zones
      ? `nodes in ${zones.join(', ')}`
      : 'nodes';
  const nodes = witnesses.map(({ node }) => node).join(' and ');
  return `new ${scope} will have ${describeDifference(fact)}; seen on ${nodes}${isCarried ? ', of an earlier revision' : ''}`;
}

/** The figures that are not what the catalog and the template say. */
function describeShapes({ fleet }: DisruptionView, pool: Pool, revision: Revision): string[] {
  const { observedCapacity, catalog } = fleet;
  const describe = ([name, shape]: [string, ObservedShape]): string[] => {
    const type = typeNamed(catalog, name);
    if (!type) return [];
    const expected = observedCapacity.expected(pool, revision, type);
    const figures = [
      ...Object.entries(shape.allocatable).flatMap(([resource, amount]) => {
        const promised = expected.allocatable[resource] ?? 0;
        return amount === promised ? [] : describeFigure(resource, amount, promised);
      }),
      ...Object.entries(shape.volumeLimits).flatMap(([driver, limit]) =>
        limit < (expected.volumeLimits[driver] ?? Infinity) ? `${limit} attachments of ${driver}` : [],
      ),
      ...Object.entries(shape.storage ?? {}).map(
        ([className, bytes]) => `${describeAmount('storage', bytes)} of the StorageClass ${className}`,
      ),
    ];
    const seen = shape.witness ? `; seen on ${shape.witness.node}` : '';
    return figures.length > 0 ? [`new ${name} nodes will have ${figures.join(', ')}${seen}`] : [];
  };
  const corrected = observedCapacity.correctedResources(pool, revision);
  return [
    ...Object.entries(observedCapacity.reported(pool, revision)).sort(byKey).flatMap(describe),
    ...(corrected.length > 0
      ? [`the other types will differ in the same way, in ${corrected.join(' and ')}`]
      : []),
  ];
}
