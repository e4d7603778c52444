import assert from 'node:assert/strict';
import { annotations, labels } from '../../../crds/index.js';
import { nodeToReplace } from '../../../operator/cli/commands/node/request.js';
import { copyAnnotations, disown } from '../../../operator/controllers/shared/node-changes.js';

const at = '2026-12-01T00:00:00Z';
const opened = { [annotations.openedAt]: at };

/** The Node `ip-1`, whose claim is `web-abc`, in the pool `web`. */
const cluster = ({ node = {}, claim = {}, status = {}, pool = {} } = {}) => ({
  nodes: [
    {
      metadata: { name: 'ip-1', labels: { [labels.pool]: 'web' }, annotations: opened, ...node },
      spec: { providerID: 'i-1' },
    },
    { metadata: { name: 'foreign' }, spec: {} },
  ],
  nodeClaims: [
    {
      metadata: { name: 'web-abc', ...claim },
      spec: { pool: 'web' },
      status: { providerID: 'i-1', ...status },
    },
    { metadata: { name: 'web-new' }, spec: { pool: 'web' } },
  ],
  pools: [{ metadata: { name: 'web', ...pool } }],
});

describe('poolwright node replace', () => {
  it("finds the Node by its own name or by its claim's", () => {
    for (const name of ['ip-1', 'web-abc'])
      assert.equal(nodeToReplace(name, cluster()).metadata.name, 'ip-1');
  });

  const draining = { annotations: { ...opened, [annotations.draining]: 'Expired' } };
  for (const [what, name, state, message] of [
    ['a mistyped name', 'web-acb', {}, /no Node or NodeClaim "web-acb"; did you mean "web-abc"/],
    ['an unknown name', 'other', {}, /kubectl get nodeclaims/],
    ["another owner's node", 'foreign', {}, /not a node of poolwright's. Replace it with/],
    ['a claim with no Node', 'web-new', {}, /not opened yet.*explain node\/web-new/],
    ['a gated node', 'ip-1', { node: { annotations: {} } }, /not opened yet.*delete its NodeClaim/],
    ['a draining node', 'web-abc', { node: draining }, /going already, as Expired.*explain node\/ip-1/],
    ['a deleted Node', 'ip-1', { node: { deletionTimestamp: at } }, /going already, as Deleted/],
    ['a deleted claim', 'ip-1', { claim: { deletionTimestamp: at } }, /going already, as Deleted/],
    ['an interrupted node', 'ip-1', { status: { interrupted: true } }, /going already, as Interrupted/],
    [
      'a node of a deleted pool',
      'ip-1',
      { pool: { deletionTimestamp: at } },
      /going already, as PoolRemoved/,
    ],
    ['a node with no pool', 'ip-1', { pool: { name: 'other' } }, /pool web of ip-1 does not exist.*Apply/],
  ])
    it(`refuses ${what}, and gives the next step`, () => {
      assert.throws(() => nodeToReplace(name, cluster(state)), message);
    });

  it('uses an annotation that no pool can set, and that a released node loses', () => {
    const [node] = cluster().nodes;
    assert.equal(copyAnnotations({ [annotations.replace]: at })(node), undefined);
    assert.equal(disown(node).metadata.annotations[annotations.replace], null);
  });
});
