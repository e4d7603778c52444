// A new image makes a new revision with the same template hash. Its roll must go as that of any other change does.
import assert from 'node:assert/strict';
import { labels } from '../../../crds/index.js';
import { sameImages } from '../../../operator/snapshot/revisions.js';
import * as w from '../../support/world/index.js';
import { disk, halted, hasLaunched, names, serving, smallPool } from '../../support/world/index.js';

const following = (spec = {}) => ({ ...spec, rollout: { followImage: true, ...spec.rollout } });
const changes = {
  'a new disk': (world) => world.apply(disk('30Gi')),
  'a new image': (world) => {
    world.cloud.images = { amd64: 'image-2' };
    return world;
  },
};

/** Every node of a later revision than the pool's present one gets the fault. */
function breakNextRevision(world, fault) {
  const [good] = world.revisions();
  world.cloud.faultFor = ({ spec }) => (spec.revision === good.name ? undefined : fault);
  return good;
}

for (const [title, change] of Object.entries(changes))
  describe(`a roll for ${title}`, () => {
    it('lets empty nodes go while it is paused', () => {
      const world = serving(4, following({ rollout: { paused: true } }));
      change(world).run('1m').scale('web', 0).run('3h');
      assert.equal(world.revisions().length, 2);
      assert.deepEqual(names(world.nodes()), []);
    });

    it('gives a pending pod a node of the last good revision, while the canary never joins', () => {
      const world = serving(2, following()).scale('web', 3).run('1m');
      const good = breakNextRevision(world, 'NeverJoins');
      change(world).runUntil(hasLaunched).forget().scale('web', 5).run('2m');
      assert.deepEqual(
        [world.ready('web'), world.launched.map(({ revision }) => revision)],
        [5, [good.name]],
      );
    });

    it('halts on a canary with half the memory, of a type that the pool does not run yet', () => {
      const world = serving(2, following());
      breakNextRevision(world, 'HalfMemory');
      world.cloud.isSoldOut = ({ instanceType }) => instanceType === 'compute.small';
      const requirements = [w.only(labels.instanceType, 'compute.small', 'general.small')];
      change(world.apply(smallPool('general', following({ requirements })))).runUntil(halted, '1h');
      assert.match(world.report().message, /^CapacityShort/);
      assert.deepEqual(world.evictions, []);
    });

    for (const [fault, reason] of [
      ['NeverJoins', 'NeverJoined'],
      ['NotReady', 'NeverReady'],
      ['Rejected', 'TemplateRejected'],
      ['HalfMemory', 'CapacityShort'],
      ['PodsFail', 'PodsFail'],
    ])
      it(`halts for ${fault}, at the cost of ${reason.startsWith('Never') ? 'two launches' : 'one launch'}`, () => {
        const world = serving(4, following());
        const nodes = names(world.nodes());
        breakNextRevision(world, fault);
        change(world).runUntil(halted, '35m').run('3h');
        assert.match(world.report().message, new RegExp(`^${reason}: `));
        assert.deepEqual(
          [world.all('launch').length, names(world.nodes())],
          [reason.startsWith('Never') ? 2 : 1, nodes],
        );
      });
  });

describe('an image variant that a release of poolwright has learned of', () => {
  it('is no newer image, where a new architecture or a changed variant is', () => {
    const images = { amd64: 'a', 'amd64-nvidia': 'b' };
    const others = [{ 'amd64-neuron': 'c' }, { arm64: 'c' }, { 'amd64-nvidia': 'c' }];
    assert.deepEqual(
      others.map((more) => sameImages(images, { ...images, ...more })),
      [true, false, false],
    );
  });
});
