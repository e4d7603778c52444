import assert from 'node:assert/strict';
import { parseContent } from '../../../gitops/load/scan.js';
import { poolRules } from '../../../gitops/pools.js';
import { decideChanges } from '../../../gitops/sync/changes.js';
import { pool, template } from '../../support/objects/index.js';

function decide(objects, { live = [], inventory = [], others = [], ...rest } = {}) {
  const files = [{ path: 'a.json', bytes: Buffer.from(JSON.stringify(objects)) }];
  const rules = poolRules('poolwright');
  const manifests = parseContent({ files, skipped: [] }, rules.manifests);
  const inventories = new Map([['pools', inventory], ...others]);
  return decideChanges({
    rules,
    source: 'pools',
    prune: true,
    allowEmpty: false,
    commit: 'c2',
    location: 'here',
    skippedBefore: [],
    others: [],
    manifests,
    live,
    inventories,
    ...rest,
  });
}
const first = decide([pool(), template()], { commit: 'c1' });
const synced = { live: first.writes.map(({ object }) => object), inventory: first.inventory };
const [liveTemplate, livePool] = synced.live;
const marked = (marks) => ({
  ...livePool,
  metadata: {
    ...livePool.metadata,
    ...marks,
    annotations: { ...livePool.metadata.annotations, ...marks.annotations },
  },
});

describe('the changes of a commit', () => {
  it('writes templates before pools', () => {
    assert.deepEqual(
      synced.live.map(({ kind }) => kind),
      ['NodeTemplate', 'NodePool'],
    );
  });

  it('names the other kinds of a commit that has none of ours', () => {
    const others = [{ apiVersion: 'karpenter.sh/v1', kind: 'NodePool', metadata: { name: 'a' } }];
    assert.match(
      decide(others, { allowEmpty: true }).notes.join(),
      /only karpenter\.sh\/v1 NodePool, which this sync does not apply/,
    );
    assert.match(decide(others).message, /only karpenter\.sh\/v1 NodePool/);
  });

  it('counts neither the order of fields nor a foreign annotation as a change', () => {
    const spec = { templateRef: { name: 'default' }, weight: 1 };
    const live = decide([template(), { ...pool(), spec }]).writes.map(({ object }) => object);
    live[1].metadata.annotations['poolwright.dev/paused'] = 'true';
    const reordered = { ...pool(), spec: { weight: 1, ...spec } };
    assert.deepEqual(decide([template(), reordered], { live, commit: 'c3' }).writes, []);
  });

  const owners = [
    ['the Flux Kustomization infra', { labels: { 'kustomize.toolkit.fluxcd.io/name': 'infra' } }],
    ['the Flux HelmRelease infra', { labels: { 'helm.toolkit.fluxcd.io/name': 'infra' } }],
    ['the Helm release infra', { annotations: { 'meta.helm.sh/release-name': 'infra' } }],
    [
      'the Argo CD Application infra',
      { annotations: { 'argocd.argoproj.io/tracking-id': 'infra:poolwright.dev/NodePool:/general' } },
    ],
    [
      'the Argo CD Application old',
      { labels: { 'app.kubernetes.io/instance': 'old' }, managedFields: [{ manager: 'argocd-controller' }] },
    ],
    ['the Argo CD Application nodes', { labels: { 'argocd.argoproj.io/instance': 'nodes' } }],
    ['the GitSource other', { annotations: { 'poolwright.dev/git-source': 'other' } }],
  ];
  for (const [owner, marks] of owners) {
    it(`neither applies nor prunes what belongs to ${owner}`, () => {
      const situation = {
        ...synced,
        live: [liveTemplate, marked(marks)],
        others: [['other', first.inventory]],
      };
      assert.match(
        decide([template(), pool()], situation).message,
        new RegExp(`^a.json:1:\\d+: NodePool general belongs to ${owner};`),
      );
      const { deletions, inventory } = decide([template()], situation);
      assert.deepEqual([deletions, inventory.map(({ name }) => name)], [[], ['default']]);
    });
  }

  it('adopts an object whose marks were only copied, or whose source is gone', () => {
    const annotations = {
      'argocd.argoproj.io/tracking-id': 'infra:poolwright.dev/NodePool:/another',
      'poolwright.dev/git-source': 'deleted',
    };
    const live = [liveTemplate, marked({ annotations, labels: { 'app.kubernetes.io/instance': 'x' } })];
    const exported = {
      ...pool(),
      metadata: { name: 'general', labels: { 'kustomize.toolkit.fluxcd.io/name': 'infra' } },
    };
    assert.deepEqual(
      decide([template(), exported], { live }).writes.map(({ object }) => object),
      [livePool],
    );
  });

  it('prunes from the inventory alone, and lets go when pruning is off', () => {
    assert.deepEqual(decide([template()], synced).deletions, [{ kind: 'NodePool', name: 'general' }]);
    assert.deepEqual(decide([template()], { live: synced.live }).deletions, []);
    const { deletions, inventory } = decide([template()], { ...synced, prune: false });
    assert.deepEqual([deletions, inventory.length], [[], 1]);
  });

  it('prunes to nothing only when allowed, and a template only after its pools', () => {
    assert.equal(decide([], synced).reason, 'NoManifests');
    const { deletions, inventory, waits } = decide([], { ...synced, allowEmpty: true });
    assert.deepEqual(deletions, [{ kind: 'NodePool', name: 'general' }]);
    assert.deepEqual(
      inventory,
      first.inventory.map((entry) => ({ ...entry, state: 'Removed' })),
    );
    assert.match(waits.join(), /NodeTemplate default is still used by NodePool general/);
  });

  it("accepts a cluster's template unless this commit would prune it", () => {
    assert.equal(decide([pool()], { live: [template()] }).writes.length, 1);
    assert.equal(decide([pool()], synced).reason, 'TemplateMissing');
    assert.equal(decide([pool()]).reason, 'TemplateMissing');
  });
});
