// The operator keeps one Cluster, with its indexes, and the planner keeps what it has worked out from a catalog.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { labels } from '../../../crds/index.js';
import { plan } from '../../../operator/planner/index.js';
import { Cluster } from '../../../operator/snapshot/cluster.js';
import { happen, scenario, worldOf } from '../../support/world/histories.js';
import * as w from '../../support/world/index.js';

/** Each of these changes something that is indexed or kept. */
const changes = {
  apart: (world, pick) =>
    world.apply(w.deployment(`apart${pick}`, 2, { cpu: '200m', apartBy: labels.hostname })),
  spread: (world, pick) =>
    world.apply(w.deployment(`spread${pick}`, 3, { cpu: '400m', spreadOver: labels.zone })),
  job: (world, pick) => world.apply(w.job(`job${pick}`, 2, { cpu: '500m', seconds: 100 * (pick + 1) })),
  daemon: (world, pick) => world.apply(w.daemonSet('agent', { cpu: `${20 + 10 * pick}m` })),
  budget: (world, pick) => world.apply(w.pdb('web', { maxUnavailable: pick % 3 })),
  scaleDown(world) {
    for (const { metadata } of world.store.list('ReplicaSet')) world.scale(metadata.name, 1);
  },
  relabel(world, pick) {
    const pods = world.store.list('Pod');
    if (pods.length > 0) world.store.patch(pods[pick % pods.length], { metadata: { labels: { app: 'db' } } });
  },
};
const change = fc.record({ what: fc.constantFrom(...Object.keys(changes)), pick: fc.nat(7) });

/** The same snapshot, read afresh and in another order. Only the record of pods that have gone is carried over. */
function rebuilt({ store, snapshot }) {
  const cluster = Cluster.of(structuredClone(store.all()).reverse());
  for (const table of ['lastPodLeftAt', 'finishedPods'])
    for (const [node, value] of snapshot.cluster[table]) cluster[table].set(node, value);
  return { ...snapshot, cluster, catalog: structuredClone(snapshot.catalog) };
}

describe('a pass over a cluster that was kept up to date', () => {
  it('gives the same step as one over the same objects read afresh', () => {
    const seen = new Set();
    const property = fc.property(scenario, fc.infiniteStream(change), (given, more) => {
      const world = worldOf(given);
      world.onStep = (step) => {
        assert.deepEqual(step, { ...plan(rebuilt(world), 'operate'), at: world.now });
        for (const action of ['launch', 'replace', 'drain', 'blocked', 'surplusTaints', 'verdicts'])
          if (step[action].length > 0) seen.add(action);
      };
      world.run('2m');
      for (const event of given.events) {
        const { what, pick } = more.next().value;
        changes[what](world, pick);
        happen(world, event);
        world.run(event.then);
      }
    });
    // For a longer search: SEED=2 RUNS=500 npx mocha --timeout 0 test/unit/planner/incremental.test.ts
    const { SEED = 1, RUNS = 16 } = process.env;
    fc.assert(property, { seed: Number(SEED), numRuns: Number(RUNS), endOnFailure: true });
    assert.equal(seen.size, 6, `The histories had only ${[...seen].join(', ')}.`);
  });
});
