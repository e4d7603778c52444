import assert from 'node:assert/strict';
import { labels } from '../../../crds/index.js';
import { plan } from '../../../operator/planner/index.js';
import * as w from '../../support/world/index.js';
import { disk } from '../../support/world/index.js';

describe('what is learned', () => {
  it('stays under 256 KiB for 100 pools of 100 types and ten revisions', function () {
    this.timeout(240_000);
    const [base] = new w.World().catalog.instanceTypes;
    const instanceTypes = Array.from({ length: 100 }, (_, index) => ({
      ...base,
      name: `family-${index}.48xlarge`,
      offerings: base.offerings.slice(0, 1),
    }));
    const world = new w.World({ catalog: { ...new w.World().catalog, instanceTypes } });
    const pools = Array.from({ length: 100 }, (_, index) => `a-pool-with-a-long-name-${index}`);
    for (let revision = 1; revision <= 10; revision++) {
      world
        .apply(disk(`${20 + revision}Gi`), ...pools.map((name) => w.pool(name, { labels: { name } })))
        .controllers.act();
    }
    const gained = Object.fromEntries(
      Array.from({ length: 60 }, (_, index) => [`feature.example.com/gained-${index}`, 'true']),
    );
    for (const pool of pools)
      for (const [index, { name }] of instanceTypes.entries()) {
        const { storedHash } = world.revisions(pool).at(-1 - (index % 10 < 5 ? 0 : index % 10));
        world.apply(
          w.node(`${pool}-${index}`, {
            labels: {
              ...gained,
              [labels.pool]: pool,
              [labels.templateHash]: storedHash,
              [labels.instanceType]: name,
            },
          }),
        );
      }
    const { memory } = plan(world.snapshot, 'operate');
    assert.ok(JSON.stringify(memory).length < 256 * 1024, String(JSON.stringify(memory).length));
    assert.ok(Object.keys(memory.shapes).length >= 100 && Object.keys(memory.learned).length >= 100);
  });
});
