import assert from 'node:assert/strict';
import { labels } from '../../../crds/index.js';
import { daemonSet, only, pdb, pod, pool, spotToo } from '../../support/objects/index.js';
import { modelOf, replayed, replayLines } from '../../support/replay.js';
import { hour, jobsTrace, service, servicesTrace, workload } from '../../support/workloads/traces.js';

// compute.small costs $0.08 an hour, and has 1930m for pods.
const small = (spec = {}, ...more) => ({
  pools: [pool('general', { requirements: [only(labels.instanceType, 'compute.small'), ...more], ...spec })],
});
const close = (actual, expected, within = 1e-5) =>
  assert.ok(Math.abs(actual - expected) <= within, `${actual} is not ${expected}`);
const web = (replicas, options) => ({ at: 0, apply: service('web', replicas, options) });
const scale = (at, replicas, name = 'web') => ({ at, scale: `Deployment/default/${name}`, replicas });
const sum = (items, field) => items.reduce((total, item) => total + item[field], 0);

describe('the bill of a replay', () => {
  it('runs from the launch of a machine, a second after its pod was refused', () => {
    const side = replayed(hour, [web(1)], small());
    assert.equal(side.launches, 1);
    close(side.cost, (0.08 * (hour - 1)) / hour);
  });

  it('ends with the machine, which an empty node keeps for consolidation.after', () => {
    const job = { at: 0, apply: workload('Job', 'report'), runsFor: 1000 };
    const side = replayed(24 * hour, [job], small({ consolidation: { after: '10m' } }));
    // It boots, opens, runs the Job, rests and shuts down.
    close(side.cost, (0.08 * (60 + 1 + 1000 + 600 + 5)) / hour);
    assert.equal(side.series.at(-1).nodes, 0);
    close(side.meanPods, 1000 / (24 * hour), 1e-3);
  });

  it('is what the series adds up to, by type and by pool too', () => {
    const side = replayLines(servicesTrace({ services: 6, hours: 3.01, everyMinutes: 20 }));
    const seconds = (index) => (side.series[index + 1]?.at ?? 3.01 * hour) - side.series[index].at;
    const integral = (field) =>
      side.series.reduce((all, it, at) => all + (it[field] * seconds(at)) / hour, 0);
    close(integral('hourlyCost'), side.cost, 1e-3);
    close(integral('hourlyLowerBound'), side.lowerBound, 1e-3);
    assert.ok(side.evictions > 0 && side.lowerBound < side.cost);
    assert.equal(sum(side.series, 'evictions'), side.evictions);
    assert.equal(sum(side.workloads, 'evictions'), side.evictions);
    for (const { nodes, nodesByType, nodesByPool } of side.series)
      for (const table of [nodesByType, nodesByPool])
        close(
          Object.values(table).reduce((a, b) => a + b, 0),
          nodes,
          0.01,
        );
  });

  it('is nothing for a trace with no time or no pods', () => {
    for (const side of [replayed(0, [web(3)]), replayed(hour, [])])
      assert.deepEqual([side.cost, side.lowerBound, side.meanPods, side.exposedShare], [0, 0, 0, 0]);
  });
});

describe('the lower bound of a replay', () => {
  const running = (hour - 62) / hour;

  it('prices a pod that runs on its fraction of a node', () => {
    close(replayed(hour, [web(1)], small()).lowerBound, 0.08 * (1000 / 1930) * running);
  });

  it('takes the daemons off each node, from when they come', () => {
    const agent = { at: 1862, apply: daemonSet('agent', { cpu: '430m' }) };
    const expected = (0.08 * (1800 / 1930 + 1738 / 1500) * 1000) / hour;
    close(replayed(hour, [web(1), agent], small()).lowerBound, expected);
  });

  it('follows a daemon that shrinks, however long its old pods take to stop', () => {
    const agent = (at, cpu) => ({ at, apply: daemonSet('agent', { cpu }) });
    const side = replayed(hour, [web(1), agent(0, '900m'), agent(300, '30m')], {
      ...small(),
      podStartSeconds: 30,
    });
    close(side.series.at(-1).hourlyLowerBound, 0.08 * (1000 / 1900));
  });

  it('stays below the cost when a daemon comes to full nodes, which are then replaced', () => {
    const pools = [pool('general', { requirements: [only('poolwright.dev/instance-family', 'compute')] })];
    const events = [web(1, { cpu: '1900m' }), { at: 600, apply: daemonSet('agent', { cpu: '1' }) }];
    const side = replayed(4 * hour, events, { pools });
    assert.deepEqual([side.evictions, side.series.at(-1).nodesByType], [1, { 'compute.medium': 1 }]);
    assert.ok(side.lowerBound < side.cost);
  });

  it('takes the cheapest offering that the pools allow', () => {
    close(replayed(hour, [web(1)], small({}, spotToo)).lowerBound, 0.024 * (1000 / 1930) * running);
  });

  it('prices each pod on the pools that would take it', () => {
    const taints = [{ key: 'batch', effect: 'NoSchedule' }];
    const requirements = [only(labels.instanceType, 'compute.small'), only(labels.capacityType, 'spot')];
    const pools = [...small().pools, pool('batch', { taints, requirements })];
    const tolerant = {
      at: 0,
      apply: service('batch', 1, { tolerations: [{ key: 'batch', operator: 'Exists' }] }),
    };
    close(replayed(hour, [web(1)], { pools }).lowerBound, 0.08 * (1000 / 1930) * running);
    close(replayed(hour, [web(1), tolerant], { pools }).lowerBound, (0.08 + 0.024) * (1000 / 1930) * running);
  });

  it('stays below a fleet in which pods of different rules share nodes', () => {
    const inZone = { nodeSelector: { [labels.zone]: 'local-a' } };
    const hungry = { at: 0, apply: service('cache', 1, { cpu: '30m', memory: '3000Mi', ...inZone }) };
    const side = replayed(hour, [web(1, { cpu: '1900m' }), hungry], small());
    assert.equal(side.launches, 1);
    close(side.lowerBound, 0.08 * running);
  });

  it('leaves out pods that never run, and names their workload', () => {
    const side = replayed(hour, [web(2, { cpu: '100' })], small());
    assert.deepEqual([side.lowerBound, side.cost, side.pendingPodSeconds], [0, 0, 2 * hour]);
    assert.deepEqual(
      side.unschedulable.map(({ kind, name }) => [kind, name]),
      [['Deployment', 'default/web']],
    );
    assert.match(side.unschedulable[0].message, /cpu/i);
  });
});

describe('work that a replay never runs', () => {
  const names = (list) => list.map(({ kind, name }) => `${kind} ${name}`);

  it('is not that of a pod which is refused for a while and then runs', () => {
    const jobs = ['a', 'b'].map((name) => ({ at: 0, apply: workload('Job', name), runsFor: 600 }));
    const limited = small({ limits: { nodes: 1 } });
    assert.deepEqual(replayed(hour, jobs, limited).unschedulable, []);
    assert.deepEqual(names(replayed(300, jobs, limited).unschedulable), ['Job default/b']);
    assert.deepEqual(names(replayed(hour, [web(2), scale(600, 1)], limited).unschedulable), [
      'Deployment default/web',
    ]);
  });

  it('is named if a bare pod is lost, or a Job gives up', () => {
    const job = (name, backoffLimit) => workload('Job', name, { spec: { completions: 9, backoffLimit } });
    const events = [
      web(1),
      { at: 0, apply: pod('bare') },
      ...[job('frail', 0), job('sturdy', 9)].map((apply) => ({ at: 0, apply, runsFor: 1000 })),
    ];
    const { lost } = replayed(
      1.5 * hour,
      events,
      small({ expireAfter: '40m', disruption: { drainTimeout: '1m', budgets: [{ nodes: '100%' }] } }),
    );
    assert.deepEqual(names(lost), ['Job default/frail', 'Pod default/bare']);
    assert.match(lost[0].message, /with 7 pods still to run/);
  });
});

describe('waits in a replay', () => {
  it('last as long as the boot, and a pass before and after it', () => {
    for (const bootSeconds of [15, 60, 300]) {
      const side = replayed(hour, [web(3)], { bootSeconds });
      assert.equal(side.pendingPodSeconds, 3 * (bootSeconds + 2));
      assert.equal(side.series[0].pendingPods, 3);
      assert.equal(side.series.at(-1).pendingPods, 0);
    }
  });

  it('are none for a pod that fits, or that is gated', () => {
    const gated = { at: 0, apply: pod('gated', { schedulingGates: [{ name: 'queue' }] }) };
    assert.equal(replayed(hour, [web(1, { cpu: '500m' }), gated, scale(600, 2)]).pendingPodSeconds, 62);
  });
});

describe('evictions in a replay', () => {
  const expiring = (expireAfter, disruption) => small({ expireAfter, disruption });

  it('are not the pods that a release, a scale-down or a delete ends', () => {
    const side = replayed(
      hour,
      [
        web(4),
        { ...web(4, { image: 'app:2' }), at: 600 },
        scale(1200, 2),
        { at: 1800, delete: 'Deployment/default/web' },
      ],
      small({ consolidation: { policy: 'WhenEmpty' } }),
    );
    assert.deepEqual([side.evictions, side.series.at(-1).nodes], [0, 0]);
  });

  it('are repeated if the replica moved less than an hour before', () => {
    const [often, seldom] = ['40m', '70m'].map((after) => replayed(5 * hour, [web(1)], expiring(after)));
    assert.deepEqual([often.evictions, often.repeatedEvictions], [7, 6]);
    assert.deepEqual([seldom.evictions, seldom.repeatedEvictions], [4, 0]);
  });

  it('are not repeated for a new replica that took the place of one that moved', () => {
    const side = replayed(1.5 * hour, [web(1), scale(2600, 0), scale(2610, 1)], expiring('40m'));
    assert.deepEqual([side.evictions, side.repeatedEvictions], [2, 0]);
  });

  it('wait for a PodDisruptionBudget', () => {
    const budget = { at: 0, apply: pdb('web', { minAvailable: '100%' }) };
    assert.equal(replayed(2 * hour, [web(2), budget], expiring('40m')).evictions, 0);
  });

  it('kill a Job only where the pool says so, and it then starts over', () => {
    const job = (spec) => [{ at: 0, apply: workload('Job', 'report', { spec }), runsFor: hour }];
    assert.equal(replayed(2 * hour, job({}), expiring('40m')).jobsKilled, 0);
    const evicting = expiring('40m', { jobs: 'Evict' });
    assert.equal(replayed(10 * hour, job({ backoffLimit: 0 }), evicting).jobsKilled, 1);
    assert.equal(replayed(10 * hour, job({ backoffLimit: 2 }), evicting).jobsKilled, 3);
  });
});

describe('exposure in a replay', () => {
  const share = (events, options) => replayed(hour, events, options).exposedShare;
  const apart = { cpu: '1500m' };
  const oneZone = small({}, only(labels.zone, 'local-a'));

  it('counts a workload whose replicas share a node, and no single replica or Job', () => {
    const others = [
      { at: 0, apply: service('single', 1, apart) },
      { at: 0, apply: workload('Job', 'report', { cpu: '1m', spec: { parallelism: 3 } }) },
      { at: 0, apply: service('api', 2, apart) },
    ];
    assert.equal(share([web(2, { cpu: '965m' }), ...others.slice(0, 1)], oneZone), 1);
    assert.equal(share(others, oneZone), 0);
    assert.equal(share([web(2, { cpu: '965m' }), others[2]], oneZone), 0.5);
  });

  it('lets a node hold half of the replicas, rounded up', () => {
    assert.equal(share([web(3, { cpu: '900m' })], oneZone), 0);
  });

  it('counts one zone only where the pool offers another', () => {
    const pinned = [web(2, { ...apart, nodeSelector: { [labels.zone]: 'local-a' } })];
    assert.deepEqual([share(pinned, oneZone), share(pinned, small())], [0, 1]);
    assert.equal(share([web(2, { ...apart, spreadOver: labels.zone })], small()), 0);
  });

  it('is averaged over time', () => {
    const events = [web(2, { cpu: '965m' }), { at: 1769, apply: service('api', 2, apart) }];
    close(share(events, oneZone), 0.75, 1e-3);
  });
});

describe('interruptions in a replay', () => {
  const spot = small({ consolidation: { policy: 'WhenEmpty' } }, spotToo);
  const run = (options) => replayed(12 * hour, [web(10)], { ...spot, ...options });

  it('come at the rate that is asked for, and follow the seed', () => {
    const [one, again, other] = [1, 1, 2].map((seed) => run({ interruptionRate: 8, seed }));
    // Ten machines for half a day, each taken back eight times a day. A few go before they hold a pod.
    close(one.interruptions, 40, 13);
    close(one.evictions, one.interruptions, 2);
    close(one.launches, 10 + one.interruptions, 1);
    assert.deepEqual(again, one);
    assert.notDeepEqual(other.series, one.series);
  });

  it('spare on-demand machines, and are none by default', () => {
    assert.deepEqual([run({ ...small(), interruptionRate: 2 }).interruptions, run().interruptions], [0, 0]);
  });

  it('end a machine that its budget holds, and its pods with it', () => {
    const events = [web(1), { at: 0, apply: pdb('web', { minAvailable: 1 }) }];
    const side = replayed(48 * hour, events, { ...spot, interruptionRate: 4 });
    assert.ok(side.interruptions > 2);
    close(side.evictions, side.interruptions, 1);
    assert.ok(side.meanPods > 0.99);
  });
});

describe('the time that a replay takes', () => {
  it('does not grow with idle days, even in a pool that is searched in turns', () => {
    const model = modelOf([web(40, { cpu: '1800m' })], small());
    let passes = 0;
    model.onStep = () => passes++;
    model.at(3 * hour);
    assert.equal(model.machines.running.length, 40);
    const untilSettled = passes;
    model.at(20 * 24 * hour);
    assert.equal(passes, untilSettled);
  });

  it('is saved by one search for savings a minute, however busy the trace, until one finds something', () => {
    const busy = Array.from({ length: 60 }, (_, index) => scale(1200 + 10 * index, 1 + (index % 2), 'api'));
    const inZone = (zone) => ({ nodeSelector: { [labels.zone]: zone } });
    const api = { at: 0, apply: service('api', 1, { cpu: '100m', ...inZone('local-b') }) };
    const model = modelOf([web(1, inZone('local-a')), api, ...busy], small());
    const searches = [];
    model.at(1200).onStep = ({ searchedInVain }) => searches.push(...searchedInVain);
    model.at(1799);
    assert.equal(searches.length, 10);
  });

  it('is saved only where the search has been round every node', () => {
    const model = modelOf([web(81, { cpu: '1800m' })], small());
    const turns = new Set();
    model.onStep = ({ rotation }) => rotation && turns.add(Math.floor(model.store.now / 60_000));
    model.at(24 * hour);
    assert.ok(turns.size >= Math.ceil((81 - 16) / 16), `${turns.size} turns`);
  });
});

describe('a replay', () => {
  it('gives the same result twice, whatever ran before it', () => {
    const lines = servicesTrace({ services: 8, hours: 1, everyMinutes: 10 });
    const first = JSON.stringify(replayLines(lines));
    replayLines(jobsTrace({ jobs: 5, hours: 1 }));
    assert.equal(JSON.stringify(replayLines(lines)), first);
  });
});
