import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { localCatalog } from '../../../operator/cloud/local/catalog.js';
import { callCli } from '../../support/call-cli.js';
import { useFolders } from '../../support/cli.js';
import * as o from '../../support/objects/index.js';

describe('the examples of docs/accelerators.md', () => {
  const folder = useFolders();
  const page = readFileSync('docs/accelerators.md', 'utf8');
  const [claim, declared, gang, config, policy] = [...page.matchAll(/```yaml\n([^]*?)```/g)].map(
    ([, it]) => it,
  );
  const planOf = async (pools, cluster, flag = '--snapshot') => {
    const dir = folder({
      'catalog.json': JSON.stringify(localCatalog),
      'pools.yaml': pools.map((it) => (typeof it === 'string' ? it : stringify(it))).join('---\n'),
      'cluster.yaml': cluster,
    });
    const { stdout, stderr } = await callCli([
      ...['plan', join(dir, 'pools.yaml'), '-o', 'json'],
      ...[flag, join(dir, 'cluster.yaml'), '--catalog', join(dir, 'catalog.json')],
    ]);
    assert.equal(stderr, '');
    return JSON.parse(stdout);
  };

  it('get a GPU for the claim once the template says that it is large enough', async () => {
    const { launch, unschedulable } = await planOf([o.template(), o.pool()], claim);
    assert.deepEqual([launch, unschedulable[0].reason], [[], 'Devices']);
    assert.equal((await planOf([declared, o.pool()], claim)).launch[0].instanceType, 'gpu.large');
  });

  it('are refused where a kind is mistyped', async () => {
    await assert.rejects(
      planOf([o.template(), o.pool()], claim.replace('DeviceClass', 'deviceclass'), '--add'),
      /DeviceClass/,
    );
  });

  it('get eight nodes in one zone for the gang, or none', async () => {
    const { launch } = await planOf([o.template(), o.pool()], gang, '--add');
    assert.deepEqual([launch.length, new Set(launch.map(({ zone }) => zone)).size], [8, 1]);
    assert.deepEqual(
      (await planOf([o.template(), o.pool('general', { limits: { nodes: 7 } })], gang, '--add')).launch,
      [],
    );
  });

  it("get nodes for a request of the class in Kueue's configuration", async () => {
    const objects = o.provisioningRequest('job', /provisioningClassName: (.*)/.exec(config)[1], 2, {
      requests: { 'nvidia.com/gpu': 1 },
    });
    const { launch } = await planOf(
      [o.template(), o.pool()],
      objects.map((it) => stringify(it)).join('---\n'),
    );
    assert.equal(launch.length, 2);
  });

  it('get no node for a pod under the policy', async () => {
    const filler = stringify(o.pendingPod('filler', { priority: -11 }));
    const plans = [
      await planOf([o.template(), o.pool()], filler),
      await planOf([o.template(), o.pool(), policy], filler),
    ];
    assert.deepEqual(
      plans.map(({ launch }) => launch.length),
      [1, 0],
    );
  });
});
