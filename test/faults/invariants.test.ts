// Each invariant can fail.
import assert from 'node:assert/strict';
import { Judge } from './invariants.js';

const ready = { conditions: [{ type: 'Ready', status: 'True' }] };
const inPool = { 'poolwright.dev/pool': 'p' };
const draining = { annotations: { 'poolwright.dev/draining': 'Drifted' } };
const object = (kind, name, spec, metadata = {}) => ({
  kind,
  metadata: { name, ...metadata },
  spec,
  status: ready,
});
const claim = (name, replaces?) => object('NodeClaim', name, { pool: 'p', replaces });
const machine = (name, claim) => object('LocalMachine', name, { claim, labels: inPool });
const node = (name, metadata = {}) => object('Node', name, {}, { labels: inPool, ...metadata });
const pod = (name, metadata = {}) =>
  object('Pod', name, { nodeName: name }, { labels: { app: 'web' }, ...metadata });
const serving = (name) => [claim(name), machine(name, name), node(name)];

const start = [
  object('NodePool', 'p', {
    limits: { nodes: 2 },
    rollout: { maxSurge: 1 },
    disruption: { budgets: [{ nodes: 1 }] },
  }),
  object('PodDisruptionBudget', 'web', { minAvailable: 1 }),
  node('foreign', { labels: {} }),
  ...['a', 'b'].flatMap((name) => [...serving(name), pod(name)]),
];
const replacement = [claim('c', ['a']), machine('c', 'c'), node('c')];
const evicted = (name) => pod(name, { deletionTimestamp: 'now' });

function brokenBy(writes) {
  const known = new Map();
  const changes = [...start, ...writes].map((after, revision) => {
    const key = `${after.kind}/${after.metadata.name}`;
    const before = known.get(key);
    known.set(key, after);
    return { revision, kind: after.kind, before, after };
  });
  return [...new Set(new Judge().review(changes).map((fault) => fault.split(':')[0]))];
}

describe('the judge', () => {
  it('accepts a replacement', () =>
    assert.deepEqual(brokenBy([...replacement, node('a', draining), evicted('a')]), []));

  const breaches = [
    ['oneMachineForEachClaim', 'a second launch', [machine('twin', 'a')]],
    ['noLeakedMachine', 'a launch with no claim', [machine('stray', 'lost')]],
    ['limitsExceededOnlyBySurge', 'a third node', [claim('c')]],
    ['limitsExceededOnlyBySurge', 'a surge of two', [...replacement, claim('d', ['a'])]],
    ['budgetKept', 'two nodes at once', [claim('c', ['a', 'b'])]],
    ['podBudgetKept', 'two evictions', [evicted('a'), evicted('b')]],
    [
      'noForeignNodeTouched',
      'a patch',
      [node('foreign', { labels: {}, managedFields: [{ manager: 'poolwright' }] })],
    ],
    ['noDrainBeforeReplacementOpens', 'an early drain', [claim('c', ['a']), node('a', draining)]],
    ['noDrainBeforeReplacementOpens', 'a drain with no claim', [node('a', draining)]],
  ] as const;
  for (const [invariant, title, writes] of breaches)
    it(`finds ${title}: ${invariant}`, () => assert.deepEqual(brokenBy(writes), [invariant]));
});
