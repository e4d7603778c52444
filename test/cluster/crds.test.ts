import assert from 'node:assert/strict';
import { GitSource, NodeClaim, NodePool, NodeTemplate, resources } from '../../crds/index.js';
import { readObjects } from '../../gitops/load/index.js';
import {
  ApiError,
  connect,
  CustomResourceDefinition,
  type Client,
  type Kind,
} from '../../operator/sdk/index.js';
import { eventually, useControlPlane } from '../support/control-plane.js';

const pool = (spec: object) => [NodePool, { templateRef: { name: 't' }, ...spec }] as const;
const template = (spec: object) => [NodeTemplate, spec] as const;
const source = (spec: object) => [GitSource, { url: 'https://example.test/pools', ...spec }] as const;
const requirement = (operator: string, values?: string[]) =>
  pool({ requirements: [{ key: 'a', operator, values }] });
const taint = (key: string, effect = 'NoSchedule') => ({ key, effect });

describe('the shipped CRDs on a real API server', () => {
  const plane = useControlPlane({ scheduler: false, controllerManager: false });
  let client: Client;
  before(async () => {
    client = await connect({ kubeconfig: plane().kubeconfig });
    for (const crd of await readObjects('deploy/crds'))
      await client.create(CustomResourceDefinition, crd as never);
    for (const resource of resources) await eventually(() => client.list(resource as Kind));
  });
  after(() => client?.close());

  const submit = (kind: unknown, spec: object) =>
    client.create(kind as Kind, { metadata: { name: 'x' }, spec } as never, { dryRun: true });

  it('accept what the schemas accept, and store no defaults', async () => {
    for (const [resource, spec] of [
      template({}),
      template(NodeTemplate.spec.parse({})),
      template({ disks: [{ size: 1024 }, { device: '/dev/xvdb', size: '1.5Ti', ephemeral: true }] }),
      template({ kubelet: { evictionHard: { 'memory.available': '7.5%' } } }),
      pool(NodePool.spec.parse({ templateRef: { name: 't' } })),
      pool({ taints: [taint('a'), taint('a', 'NoExecute')], limits: { cpu: '1k', nodes: 3 } }),
      pool({ disruption: { budgets: [{ nodes: 0, schedule: '@daily', duration: '1h30m' }] } }),
      requirement('Exists'),
      requirement('Gte', ['-3']),
      source({ ref: { tag: 'v1' } }),
    ]) {
      assert.ok(resource.spec.safeParse(spec).success, JSON.stringify(spec));
      assert.deepEqual(
        ((await submit(resource, spec)) as { spec?: object }).spec,
        JSON.parse(JSON.stringify(spec)),
      );
    }
  });

  it('refuse what the schemas refuse, and say why', async () => {
    for (const [[resource, spec], cause] of [
      [template({ disk: [] }), /unknown field "spec.disk"/],
      [template({ disks: [{ size: '4GB' }] }), /disks\[0\].size/],
      [template({ disks: [{ size: -1 }] }), /disks\[0\].size/],
      [template({ disks: [{ ephemeral: true }, { device: 'b', ephemeral: true }] }), /only one disk/],
      [template({ disks: [{}, { device: '/dev/xvda' }] }), /two disks share a device/],
      [[NodePool, {}], /templateRef: Required/],
      [requirement('In'), /at least one value/],
      [requirement('NotIn', []), /at least one value/],
      [requirement('Exists', ['a']), /take no values/],
      [requirement('Gt', ['1', '2']), /exactly one whole number/],
      [requirement('Lt', ['4Gi']), /exactly one whole number/],
      [pool({ taints: [taint('a'), taint('a')] }), /two taints share/],
      [pool({ startupTaints: [taint('poolwright.dev/outdated')] }), /belong to the operator/],
      [pool({ disruption: { budgets: [{ schedule: '@daily' }] } }), /go together/],
      [pool({ disruption: { budgets: [{ nodes: '101%' }] } }), /budgets\[0\].nodes/],
      [pool({ disruption: { budgets: [{ nodes: -1 }] } }), /budgets\[0\].nodes/],
      [pool({ expireAfter: '30 days' }), /expireAfter/],
      [source({ ref: { branch: 'main', tag: 'v1' } }), /only one of/],
    ] as const) {
      const what = JSON.stringify(spec);
      assert.equal(resource.spec.safeParse(spec).success, false, what);
      await assert.rejects(submit(resource, spec), { name: ApiError.name, message: cause }, what);
    }
  });

  it("refuse a change to a NodeClaim's spec", async () => {
    const spec = { pool: 'general', templateHash: 'a', offerings: [] };
    await client.create(NodeClaim, { metadata: { name: 'x' }, spec });
    await client.patch(NodeClaim, 'x', { metadata: { labels: { a: 'b' } } });
    await assert.rejects(client.patch(NodeClaim, 'x', { spec: { templateHash: 'b' } }), /never changes/);
  });
});
