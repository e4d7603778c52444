import assert from 'node:assert/strict';
import { NodeTemplate } from '../../../crds/index.js';
import { imagesToTake, withImages } from '../../../operator/snapshot/images.js';
import { previewOf, warningsCausedBy } from '../../support/previews.js';
import { disk, serving, smallPool, template } from '../../support/world/index.js';

const day = 86_400_000;
const specOf = (image) => NodeTemplate.spec.parse({ image });
const weekOld = specOf({ minAge: '7d' });

/** What a pool that follows its image has on each day, where `latest` is as the letters say. */
function followed(latest: string, spec = weekOld) {
  let history;
  let revision;
  return [...latest]
    .map((amd64, at) => {
      history = withImages(history, spec, { amd64 }, at * day);
      assert.ok(history.length <= 20);
      revision = { blueprint: { template: spec }, images: imagesToTake(history, spec, revision, at * day) };
      return revision.images.amd64;
    })
    .join('');
}

describe('image.minAge', () => {
  it('follows each image a week late, also when they come faster than that', () => {
    assert.equal(followed('abbbbbbbbb'), 'aaaaaaaabb');
    assert.equal(followed('aabbccddeeffgg'), 'aaaaaaaaabbccd');
    assert.equal(followed('abc', specOf({})), 'abc');
  });

  it('never takes an image that was withdrawn while it aged', () => {
    assert.equal(followed('abbbaaaaaaaa'), 'aaaaaaaaaaaa');
  });

  it('still gets on when more images come than it remembers', () => {
    const many = Array.from({ length: 90 }, (_, n) => String.fromCodePoint(0x100 + n)).join('');
    assert.ok(many.indexOf(followed(many, specOf({ minAge: '30d' })).at(-1)) > 30);
  });

  it('takes no pool back to an older image, and none on to a young one after an upgrade', () => {
    const poolOn = (amd64) => ({ blueprint: { template: specOf({}) }, images: { amd64 } });
    const history = withImages(withImages([], weekOld, { amd64: 'a' }, 0), weekOld, { amd64: 'b' }, 8 * day);
    assert.deepEqual(imagesToTake(history, weekOld, poolOn('b'), 9 * day), { amd64: 'b' });
    assert.deepEqual(imagesToTake(history.slice(1), weekOld, poolOn('a'), 9 * day), { amd64: 'a' });
  });

  describe('in a plan', () => {
    const aging = (spec = {}) => template('default', { image: { minAge: '7d' }, ...spec });
    function withYoungImage() {
      const world = serving(2);
      const images = { amd64: 'image-2' };
      const imageHistory = withImages(
        withImages([], weekOld, world.cloud.images, 0),
        weekOld,
        images,
        world.now,
      );
      return world.patch('NodeTemplate', 'default', { status: { images, imageHistory } });
    }

    it('shows the roll that follows, and until when it waits', () => {
      const plan = previewOf(withYoungImage(), [
        aging(),
        smallPool('general', { rollout: { followImage: true } }),
      ]);
      assert.deepEqual([plan.remove.length, warningsCausedBy(plan)], [2, ['WaitsForImage']]);
      assert.match(plan.warnings[0].message, /before 2026-01-12T12:10/);
    });

    it('keeps the young image out of another roll', () => {
      const plan = previewOf(withYoungImage(), [aging(disk('30Gi').spec), smallPool()]);
      assert.deepEqual(plan.pools[0].images, { amd64: 'image-1' });
    });
  });
});
