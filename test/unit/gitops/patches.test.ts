import assert from 'node:assert/strict';
import { GitSource } from '../../../crds/index.js';
import { parseManifests } from '../../../gitops/load/index.js';
import { applyPatches } from '../../../gitops/patches/index.js';

const text = `apiVersion: poolwright.dev/v1
kind: NodeTemplate
metadata: {name: default}
---
apiVersion: poolwright.dev/v1
kind: NodePool
metadata: {name: general}
spec:
  templateRef: {name: default}
  limits: {cpu: 0.5}
  labels: {a: b}
  taints: [{key: one, effect: NoSchedule}]
`;
const manifests = parseManifests([{ path: 'a.yaml', bytes: Buffer.from(text) }]);
const apply = (patch, target = { kind: 'NodePool', name: 'general' }) =>
  applyPatches(manifests, GitSource.spec.parse({ url: 'x', patches: [{ target, patch }] }).patches).pools[0]
    .object;

describe("a GitSource's patches", () => {
  it('apply every operation in order, and leave the commit as it was', () => {
    const before = structuredClone(manifests.pools[0].object);
    const { metadata, spec } = apply([
      { op: 'test', path: '/spec/limits/cpu', value: 0.5 },
      { op: 'replace', path: '/spec/limits/cpu', value: 1.5 },
      { op: 'copy', from: '/spec/taints/0', path: '/spec/taints/-' },
      { op: 'replace', path: '/spec/taints/1/key', value: 'two' },
      { op: 'add', path: '/metadata/labels/example.com~1team', value: 'old' },
      { op: 'move', from: '/spec/labels/a', path: '/metadata/labels/example.com~1team' },
      { op: 'remove', path: '/spec/labels' },
    ]);
    assert.deepEqual(metadata, { name: 'general', labels: { 'example.com/team': 'b' } });
    const taints = ['one', 'two'].map((key) => ({ key, effect: 'NoSchedule' }));
    assert.deepEqual(spec, { templateRef: { name: 'default' }, limits: { cpu: '1.5' }, taints });
    assert.deepEqual(manifests.pools[0].object, before);
  });

  it('reach every object of a kind when they name none, and refuse a name that is not there', () => {
    const patch = [{ op: 'add', path: '/spec/weight', value: 3 }];
    assert.equal(apply(patch, { kind: 'NodePool' }).spec.weight, 3);
    assert.throws(() => apply(patch, { kind: 'NodePool', name: 'generl' }), /did you mean "general"/);
  });

  const faults = [
    [
      { op: 'add', path: '/spec/wieght', value: 1 },
      /a.yaml:\d+:\d+: after spec.patches\[0\].*did you mean "weight"/,
    ],
    [{ op: 'remove', path: '/spec/templateRef' }, /templateRef/],
    [
      { op: 'add', path: '/spec/rollout/canary', value: 1 },
      /a.yaml:5:1: .*patch\[0\] fails .* no \/spec\/rollout;/,
    ],
    [{ op: 'test', path: '/spec/limits/cpu', value: 2 }, /another value/],
    [{ op: 'remove', path: '/spec/taints/-1' }, /there is no/],
    [{ op: 'replace', path: '/spec/taints/0x/key', value: 'a' }, /there is no/],
    [{ op: 'add', path: '/spec/taints/2', value: {} }, /no place "2"/],
    [{ op: 'add', path: '/spec/limits/cpu/x', value: 1 }, /no place "x"/],
    [{ op: 'move', from: '/spec/limits', path: '/spec/limits/x' }, /into itself/],
    [{ op: 'add', path: '/spec/__proto__/polluted', value: 1 }, /may not hold/],
    [{ op: 'add', path: '/spec/constructor/prototype/polluted', value: 1 }, /may not hold/],
    [{ op: 'add', path: '/spec/toString/polluted', value: 1 }, /there is no/],
    [{ op: 'replace', path: '/metadata/name', value: 'x' }, /expected a path under/],
    [{ op: 'add', path: '/spec/weight' }, /add needs/],
    [{ op: 'remove', path: '/spec/labels', value: 1 }, /remove takes no/],
  ];
  for (const [operation, message] of faults) {
    it(`refuse ${JSON.stringify(operation)}`, () => {
      assert.throws(() => apply([operation]), message);
      assert.deepEqual([{}.polluted, {}.toString.polluted], [undefined, undefined]);
    });
  }

  it('refuse copies that would fill the memory', () => {
    const doubling = Array.from({ length: 100 }, (_, n) => ({
      op: 'copy',
      from: '/spec',
      path: `/spec/x${n}`,
    }));
    assert.throws(() => apply(doubling), /grows past/);
  });
});
