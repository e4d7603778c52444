import assert from 'node:assert/strict';
import { catalogSchema } from '../../../crds/index.js';
import { localCatalog } from '../../../operator/cloud/local/catalog.js';
import { plan } from '../../../operator/planner/index.js';
import { dot, resourcePrices } from '../../../operator/planner/packing/lp/resource-prices.js';
import { Cluster } from '../../../operator/snapshot/cluster.js';
import { checkOutcomes, checkPlacements } from '../../support/checker/index.js';
import { generatedCatalog, linearCatalog } from '../../support/workloads/catalogs.js';
import { allDifferent, daemonSets, servicesAndBatch, topologyMix } from '../../support/workloads/mixes.js';
import {
  bound,
  nodeOf,
  now,
  only,
  pendingPod,
  pendingPods,
  pool,
  spotToo,
  spreads,
  template,
} from '../../support/objects/index.js';

const hostname = 'kubernetes.io/hostname';
const zone = 'topology.kubernetes.io/zone';
const capacityType = 'poolwright.dev/capacity-type';

function planned(objects, catalog = localCatalog) {
  const scenario = { objects: [template(), ...objects], catalog, now };
  const step = plan({ cluster: Cluster.of(scenario.objects), catalog, now });
  assert.deepEqual([...checkPlacements(scenario, step), ...checkOutcomes(scenario, step)], []);
  return step;
}

const costOf = ({ launch }) => Number(launch.reduce((total, { price }) => total + price, 0).toFixed(6));
const typesOf = ({ launch }) => launch.map(({ instanceType }) => instanceType).sort();

/** Types are [name, CPUs, GiB, price], with no overhead. */
const catalogOf = (...types) =>
  catalogSchema.parse({
    apiVersion: 'poolwright.dev/v1',
    kind: 'Catalog',
    instanceTypes: types.map(([name, cpu, gib, price]) => ({
      name,
      capacity: { cpu, memory: `${gib}Gi`, pods: 110 },
      offerings: [{ zone: 'a', capacityType: 'on-demand', price }],
    })),
  });

describe('resource prices', () => {
  it('give the cost of the best fractional mix of nodes', () => {
    const nodes = [
      { room: Float64Array.of(4, 8), price: 4 },
      { room: Float64Array.of(2, 16), price: 5 },
    ];
    // Two of the first and one of the second hold exactly this.
    const demand = Float64Array.of(10, 32);
    const prices = resourcePrices(demand, nodes);
    assert.deepEqual(
      [dot(demand, prices), ...nodes.map(({ room }) => dot(room, prices))].map((n) => n.toFixed(9)),
      ['13.000000000', '4.000000000', '5.000000000'],
    );
  });
});

describe('packing', () => {
  it('buys several small nodes where they cost less than one large', () => {
    assert.deepEqual(
      typesOf(
        planned(
          [pool(), ...pendingPods('web', 6, { cpu: '2000m' })],
          catalogOf(['small', 4, 8, 1], ['large', 16, 32, 4]),
        ),
      ),
      ['small', 'small', 'small'],
    );
  });

  it('pairs pods of opposite shapes on one node', () => {
    const pods = [
      ...pendingPods('cpu', 10, { cpu: '3000m', memory: '1024Mi' }),
      ...pendingPods('memory', 10, { cpu: '1000m', memory: '7168Mi' }),
    ];
    assert.equal(
      costOf(
        planned([pool(), ...pods], catalogOf(['even', 4, 8, 1], ['fast', 4, 2, 0.8], ['big', 1, 8, 0.6])),
      ),
      10,
    );
  });

  it('puts the pods that suit a bargain type on it, though it suits no other', () => {
    const pods = [
      ...pendingPods('slim', 40, { cpu: '1100m', memory: '512Mi' }),
      ...pendingPods('wide', 40, { cpu: '500m', memory: '3072Mi' }),
    ];
    // Each slim pod alone on a bargain node, and the wide ones eight to a plain node.
    assert.equal(
      costOf(
        planned(
          [pool(), ...pods],
          catalogOf(['bargain', 2, 2, 0.1], ['plain', 4, 24, 1], ['huge', 32, 100, 7]),
        ),
      ),
      9,
    );
  });

  it('takes the cheapest of pools of equal weight, and the heavier pool whatever it costs', () => {
    const spot = pool('spot', { requirements: [only(capacityType, 'spot')] });
    const pools = (weight) =>
      planned([pool('general', { weight }), spot, pendingPod('web', { cpu: '500m' })]).launch.map(
        (launch) => `${launch.pool} ${launch.zone}`,
      );
    assert.deepEqual([pools(0), pools(1)], [['spot local-b'], ['general local-a']]);
  });

  it('does not let pods that may use spot make an on-demand node larger', () => {
    const pods = [
      ...pendingPods('steady', 2, { cpu: '800m', nodeSelector: { [capacityType]: 'on-demand' } }),
      ...pendingPods('loose', 40, { cpu: '800m' }),
    ];
    const { launch } = planned([pool('general', { requirements: [spotToo] }), ...pods]);
    assert.deepEqual(
      launch.filter((each) => each.capacityType === 'on-demand').map(({ instanceType }) => instanceType),
      ['compute.small'],
    );
  });

  it('shares nodes out among zones of equal price', () => {
    const { launch } = planned([pool(), ...pendingPods('web', 3, { cpu: '7000m' })]);
    assert.deepEqual(launch.map((each) => each.zone).sort(), ['local-a', 'local-b', 'local-c']);
  });

  it('buys large nodes when a limit on nodes would strand pods on cheap small ones', () => {
    const step = planned([
      pool('general', { limits: { nodes: 2 } }),
      ...pendingPods('web', 8, { cpu: '3500m' }),
    ]);
    assert.deepEqual([typesOf(step), step.unschedulable], [['general.xlarge', 'general.xlarge'], []]);
  });

  it('serves the higher priority first when a limit bites', () => {
    const step = planned([
      pool('general', { limits: { cpu: 2 } }),
      pendingPod('vital', { cpu: '1000m', priority: 10 }),
      ...pendingPods('spare', 2, { cpu: '950m' }),
    ]);
    assert.deepEqual(
      step.launch.map(({ pods }) => pods),
      [['default/vital']],
    );
  });

  it('needs no more nodes than anti-affinity forces, on a mix of every topology rule', () => {
    const step = planned([pool('general', { requirements: [spotToo] }), ...topologyMix(75)], {
      ...linearCatalog(),
      instanceTypes: linearCatalog().instanceTypes.slice(0, 16),
    });
    assert.deepEqual([step.launch.length, step.unschedulable], [15, []]);
  });

  for (const [name, pods] of [
    ['services and jobs', servicesAndBatch(120, 1)],
    ['pods that are all different', allDifferent(170, 1)],
  ]) {
    it(`fills nine tenths of the CPU or memory that it buys for ${name}`, () => {
      const step = planned([pool(), ...daemonSets, ...pods], generatedCatalog(2));
      const [asked, bought] = [
        step.launch.map(({ requests }) => requests),
        step.launch.map(({ allocatable }) => allocatable),
      ];
      const cores = (all) =>
        all.reduce((total, { cpu }) => total + (cpu.endsWith('m') ? parseInt(cpu) / 1000 : Number(cpu)), 0);
      assert.deepEqual(step.unschedulable, []);
      assert.ok(cores(asked) / cores(bought) > 0.9, `${cores(asked)} of ${cores(bought)}`);
    });
  }
});

describe('a hostname spread', () => {
  it('gets a node for each replica from zero', () => {
    assert.equal(
      planned([pool(), ...pendingPods('web', 3, { cpu: '100m', ...spreads('web', hostname) })]).launch.length,
      3,
    );
  });

  it('gets one new node for several replicas where every node holds as many', () => {
    const [launch] = planned([pool(), pendingPod('sample', { cpu: '1000m' })]).launch;
    const full = ['a', 'b'].flatMap((name) => [
      nodeOf({ ...launch, name, labels: { ...launch.labels, [hostname]: name } }),
      ...pendingPods(`web${name}`, 4, { cpu: '450m', owner: 'web', ...spreads('web', hostname) }).map(
        (each) => bound(each, name),
      ),
    ]);
    const step = planned([
      pool(),
      ...full,
      ...pendingPods('web', 4, { cpu: '450m', ...spreads('web', hostname) }),
    ]);
    assert.deepEqual(
      step.launch.map(({ pods }) => pods.length),
      [4],
    );
  });
});

describe('a preference', () => {
  const prefers = (key, value) => ({
    affinity: {
      nodeAffinity: {
        preferredDuringSchedulingIgnoredDuringExecution: [
          { weight: 1, preference: { matchExpressions: [only(key, value)] } },
        ],
      },
    },
  });
  const launchFor = (spec) =>
    planned([
      pool('general', { requirements: [spotToo] }),
      pendingPod('web', { cpu: '500m', ...spec }),
    ]).launch.map((each) => `${each.capacityType} ${each.zone}`);

  it('for a node is met at a small premium, and not at a large one or when nothing meets it', () => {
    assert.deepEqual(
      [prefers(zone, 'local-a'), prefers(capacityType, 'on-demand'), prefers(zone, 'nowhere')].flatMap(
        launchFor,
      ),
      ['spot local-a', 'spot local-b', 'spot local-b'],
    );
  });

  it('for a spread is met when the replicas need several nodes anyway', () => {
    const zonesFor = (cpu) =>
      new Set(
        planned([
          pool(),
          ...pendingPods('web', 3, {
            cpu: `${cpu}m`,
            ...spreads('web', zone, { whenUnsatisfiable: 'ScheduleAnyway' }),
          }),
        ]).launch.map((each) => each.zone),
      ).size;
    assert.deepEqual([zonesFor(1800), zonesFor(100)], [3, 1]);
  });
});

describe("a claim's offerings", () => {
  it('start with the plan, and grow dearer up to a bound', () => {
    const [launch] = planned(
      [pool(), ...pendingPods('web', 3, { cpu: '1000m', memory: '1024Mi' })],
      generatedCatalog(4),
    ).launch;
    const prices = launch.offerings.map(({ price }) => price);
    assert.deepEqual(
      [launch.offerings[0].instanceType, prices],
      [launch.instanceType, prices.toSorted((a, b) => a - b)],
    );
    assert.ok(prices.length > 3 && prices.at(-1) <= 1.3 * prices[0], prices.join());
  });

  it('span many types and zones for spot', () => {
    const [{ offerings }] = planned(
      [pool('general', { requirements: [spotToo] }), pendingPod('web', { cpu: '1000m', memory: '1024Mi' })],
      generatedCatalog(4),
    ).launch;
    const distinct = (field) => new Set(offerings.map((offering) => offering[field])).size;
    assert.ok(distinct('instanceType') >= 8 && distinct('zone') === 3, JSON.stringify(offerings));
  });

  it('keep to the zone that a spread chose', () => {
    const { launch } = planned([pool(), ...pendingPods('web', 3, { cpu: '500m', ...spreads('web', zone) })]);
    assert.deepEqual(launch.map(({ offerings }) => [...new Set(offerings.map((each) => each.zone))]).sort(), [
      ['local-a'],
      ['local-b'],
      ['local-c'],
    ]);
  });
});
