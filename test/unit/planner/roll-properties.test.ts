import assert from 'node:assert/strict';
import fc from 'fast-check';
import { countOf, taints as ours } from '../../../crds/index.js';
import { happen, scenario, worldOf } from '../../support/world/histories.js';
import * as w from '../../support/world/index.js';

/** Judged from the cluster's objects alone, before the step is carried out. */
function assertSafe({ cluster }, step, { budget, limit, maxSurge }) {
  const nodes = [...cluster.nodes.values()];
  const claims = [...cluster.nodeClaims.values()];
  const voluntary = step.drain.filter(({ reason }) => reason !== 'Interrupted');
  const readyOnes = voluntary.filter(({ node }) => cluster.nodes.get(node).ready);
  if (readyOnes.length > 0) {
    const opened = nodes.filter(({ openedAt }) => openedAt);
    const draining = opened.filter(
      (node) => node.ready && node.draining && node.draining.reason !== 'Interrupted',
    );
    const stays = step.cancelDrain.length;
    assert.ok(draining.length - stays + readyOnes.length <= countOf(budget, opened.length), 'over budget');
  }
  for (const { node } of voluntary) {
    const podsOf = (placed) => cluster.pods.get(placed.pod).node === node;
    for (const { pod, node: to } of step.placements.filter(podsOf))
      assert.ok(cluster.nodes.get(to)?.openedAt, `${node} drains while ${pod} waits for ${to}`);
  }
  if (cluster.freeze)
    assert.ok(
      voluntary.every(({ reason }) => reason === 'Unhealthy'),
      'frozen',
    );
  const machines = claims.filter(({ status }) => !status.failure).length + step.launch.length;
  assert.ok(machines <= limit + maxSurge, `${machines} machines`);
}

describe('whatever is committed and whatever fails', () => {
  it('budgets and limits hold, no node drains before its pods have a place, and the pool ends up current', () => {
    const property = fc.property(scenario, (given) => {
      const { limit, minNodes, events } = given;
      const world = worldOf(given);
      world.onStep = (step) => assertSafe(world.snapshot, step, given);
      try {
        world.run('2m');
        for (const event of events) {
          happen(world, event);
          world.run(event.then);
        }

        world.cloud.isSoldOut = () => false;
        for (const { node, fault } of world.cloud.running)
          if (fault === 'NotReady') world.cloud.setFault(node, undefined);
        world.pause(false).freeze(false).apply(w.disk('99Gi')).run('4h');
        const { replicas } = world.store.get('ReplicaSet', 'web').spec;
        assert.deepEqual([world.ready('web'), world.ready('db')], [replicas, 2]);
        assert.deepEqual([world.report().status.phase, world.report().health], ['Current', 'ready']);
        assert.ok(world.nodes().length <= limit && world.nodes().length >= minNodes);
        assert.ok(
          world
            .nodes()
            .every(({ cordoned, taints }) => !cordoned && taints.every(({ key }) => key === ours.surplus)),
        );
        const { version } = world.store;
        assert.equal(world.run('20m').store.version, version, 'it has not settled');
      } catch (error) {
        throw new Error(`${error.message}\n${world.story()}`, { cause: error });
      }
    });
    // For a longer search: SEED=2 RUNS=500 npx mocha --timeout 0 test/unit/planner/roll-properties.test.ts
    const { SEED = 1, RUNS = 12 } = process.env;
    fc.assert(property, { seed: Number(SEED), numRuns: Number(RUNS), endOnFailure: true });
  });
});
