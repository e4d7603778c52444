// What keeps the work of a pass in proportion, where there are many nodes and budgets.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { localCatalog } from '../../../operator/cloud/local/index.js';
import { PolledListing } from '../../../operator/cloud/polled-listing.js';
import { LocalPlanner } from '../../../operator/controllers/planning/planner.js';
import { byName } from '../../../operator/snapshot/metadata.js';
import { PodBudgetIndex } from '../../../operator/snapshot/pod-budget.js';
import { matches } from '../../../operator/snapshot/selectors.js';
import * as w from '../../support/world/index.js';

describe('the index of PodDisruptionBudgets', () => {
  it('finds the budgets that trying each would', () => {
    const [key, value] = [fc.constantFrom('a', 'b', 'constructor'), fc.constantFrom('', 'x', 'y')];
    const namespace = fc.constantFrom('one', 'two');
    const operator = fc.constantFrom('In', 'In', 'NotIn', 'Exists', 'DoesNotExist');
    const selector = fc.array(fc.record({ key, operator, values: fc.array(value, { maxLength: 3 }) }), {
      maxLength: 2,
    });
    const budgets = fc.uniqueArray(fc.record({ name: fc.string(), namespace, selector }), {
      selector: ({ name }) => name,
    });
    const property = fc.property(
      budgets,
      fc.record({ namespace, labels: fc.dictionary(key, value) }),
      (all, pod) => {
        const covering = all.filter(
          (it) => it.namespace === pod.namespace && matches(it.selector, pod.labels),
        );
        assert.deepEqual(new PodBudgetIndex(all).over(pod), covering.sort(byName));
      },
    );
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});

describe("the operator's search for savings", () => {
  function planner(foreignNodes) {
    const world = w.serving(2);
    const nodes = Array.from({ length: foreignNodes }, (_, n) => ({
      apiVersion: 'v1',
      kind: 'Node',
      metadata: { name: `other-${n}` },
    }));
    const local = new LocalPlanner();
    local.apply([...world.store.all(), ...nodes].map((object) => ({ object, gone: false })));
    return (ms, ...objects) => {
      const deltas = objects.map((object) => ({ object, gone: false }));
      const request = {
        deltas,
        catalog: localCatalog,
        now: world.now + ms,
        watchedSince: 0,
        mode: 'operate',
      };
      const { searched, launch, lookAgainAt } = local.planSync(request).step;
      return { searches: searched.length, launches: launch.length, due: lookAgainAt - world.now };
    };
  }

  it('is part of every pass in a small cluster', () => {
    const passAt = planner(100);
    assert.deepEqual(
      [0, 1, 2].map((ms) => passAt(ms).searches),
      [1, 1, 1],
    );
  });

  it('rests in a large one, and a pass is due when that ends', () => {
    const passAt = planner(1000);
    const passes = [0, 4999, 5000, 5001].map((ms) => passAt(ms));
    assert.deepEqual(
      passes.map(({ searches }) => searches),
      [1, 0, 1, 0],
    );
    assert.equal(passes[1].due, 5000);
  });

  it('comes to rest though a pool is added in between', () => {
    const passAt = planner(1000);
    passAt(0);
    const { due } = passAt(2000, w.smallPool('second'));
    assert.ok(passAt(due).due > due + 60_000);
  });

  it('keeps no pending pod waiting by that', () => {
    const passAt = planner(1000);
    passAt(0);
    assert.equal(passAt(1, w.pendingPod('new', { cpu: '1' })).launches, 1);
  });
});

describe('a poll of the machines', () => {
  async function readsOf(machines, purposes) {
    let [now, reads] = [0, 0];
    const listing = new PolledListing(
      { monotonic: () => now },
      () => (reads++, Promise.resolve(Array(machines).fill({}))),
    );
    for (const purpose of purposes) {
      assert.equal((await listing.list(undefined, purpose)).length, machines);
      now += 5000;
    }
    return reads;
  }
  const minuteOf = (purpose) => Array(12).fill(purpose);

  it('reads a small fleet each time, and a large one twice a minute', async () => {
    assert.deepEqual([await readsOf(199, minuteOf('poll')), await readsOf(5000, minuteOf('poll'))], [12, 2]);
  });

  it('never answers the sweep, which ends machines, from an earlier listing', async () => {
    assert.equal(await readsOf(5000, minuteOf(undefined)), 12);
  });
});
