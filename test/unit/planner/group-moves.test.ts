// A move to save money that replaces more nodes than the budget drains at once.
import assert from 'node:assert/strict';
import { annotations, labels } from '../../../crds/index.js';
import { explainNode } from '../../../operator/planner/index.js';
import * as w from '../../support/world/index.js';

const poolOf = (...types) =>
  w.pool('general', {
    requirements: [w.only(labels.instanceType, ...types), w.only(labels.zone, 'local-a')],
  });

/** Full nodes, of which eight have just got their cheaper replacements claimed. The budget is one node. */
function merging(...workloads) {
  const world = new w.World()
    .apply(w.template(), poolOf('general.small'), ...workloads)
    .run('3h')
    .forget();
  world.apply(poolOf('general.small', 'compute.small', 'compute.large')).runUntil(w.hasLaunched);
  const group = world.all('launch')[0].replaces;
  assert.equal(group.length, 8);
  return { world, group };
}
const apps = Array.from({ length: 10 }, (_, n) => w.deployment(`app${n}`, 2, { cpu: '800m' }));
const behave = (world, app, behaviour) =>
  world.patch('ReplicaSet', app, { spec: { template: { behaviour } } });
const lastWord = (world, node) => explainNode(world.snapshot, node).details.at(-1).message;

describe('a move of more nodes than the budget', () => {
  it('drains the next only once the moved pods are Ready, and says so', () => {
    const { world, group } = merging(w.web(16, { startSeconds: 90 }));
    world.runUntil(w.hasEvicted).run('30s');
    assert.match(lastWord(world, group.at(-1)), /^for the moved pod default\/web.* to be Ready$/);
    assert.deepEqual([world.run('1h').fewestReady('web'), world.evictions.length], [14, 16]);
  });

  it('stops after one node if they never are, and gives the unused replacements back', () => {
    const { world } = merging(w.web(16));
    behave(world, 'web', { startSeconds: 1e6 }).run('3h');
    assert.deepEqual([world.evictions.length, world.ready('web')], [2, 14]);
    assert.ok(world.nodes().every(({ name }) => world.pods().some(({ node }) => node === name)));
  });

  /** A new replica never becomes Ready, and so uses up the budget of the last node's pods. */
  function held() {
    const { world, group } = merging(...apps);
    const { app } = world.pods().find(({ node }) => node === group.at(-1)).labels;
    behave(world.apply(w.pdb(app)), app, { startSeconds: 1e6 }).scale(app, 3);
    return { world, group };
  }

  it('is given up where a PodDisruptionBudget holds the rest for long', () => {
    const { world, group } = held();
    assert.match(lastWord(world.run('10m'), group.at(-1)), /PodDisruptionBudget/);
    assert.ok(
      world
        .run('20m')
        .nodes()
        .every(({ taints }) => !taints.some(({ key }) => key === 'poolwright.dev/outdated')),
    );
  });

  it('holds no budget against other causes while it waits', () => {
    const { world, group } = held();
    const other = w.names(world.nodes()).find((name) => !group.includes(name));
    world.annotate('Node', other, annotations.replace, 'true').run('8m');
    assert.deepEqual([w.names(world.nodes()).includes(other), world.mostDraining()], [false, 1]);
  });
});
