// The management cluster is another one here. The operator reaches it through a proxy, which kills it at a chosen request.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { request } from 'node:https';
import { join } from 'node:path';
import { parse } from 'yaml';
import { NodePool } from '../../crds/index.js';
import { ConfigMap } from '../../operator/sdk/index.js';
import { kubeconfigOfAccount } from '../../operator/testing/account.js';
import { objectsIn } from '../support/chart.js';
import { runCli, useFolders } from '../support/cli.js';
import { until } from '../support/operator.js';
import { applyAll } from './core.js';
import * as k from './kinds.js';
import { namespace, useStage } from './stage.js';

describe('the operator, with a management cluster of its own', () => {
  const stage = useStage({ isSeparate: true });
  const folder = useFolders();
  let flag: string;
  let token: string;
  /** The request after which it dies. The server has carried that out, and the answer never arrives. */
  let fatal: RegExp | undefined;

  const proxy = createServer((incoming, outgoing) => {
    const { server, ca } = stage.managementPlane();
    const headers = { ...incoming.headers, authorization: `Bearer ${token}` };
    delete headers.host;
    const forwarded = request(server + incoming.url, { method: incoming.method, headers, ca }, (answer) => {
      if (!fatal?.test(`${incoming.method} ${incoming.url.split('?')[0]}`))
        return answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
      fatal = undefined;
      answer.resume();
      stage.operator.child.kill('SIGKILL');
    });
    incoming.pipe(forwarded.on('error', () => outgoing.destroy()));
  });
  after(() => void proxy.close().closeAllConnections());

  before(async () => {
    const controlPlane = stage.managementPlane();
    const manifests = readFileSync('deploy/cluster-api/management.yaml', 'utf8').replaceAll(
      'CLUSTER_NAMESPACE',
      namespace,
    );
    await applyAll(controlPlane.kubeconfig, objectsIn(manifests));
    const config = parse(
      readFileSync(
        await kubeconfigOfAccount(
          { client: stage.management, controlPlane },
          namespace,
          'poolwright-machines',
        ),
        'utf8',
      ),
    );
    ({ token } = config.users[0].user);
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    config.clusters[0].cluster = {
      server: `http://127.0.0.1:${proxy.address().port}`,
      'insecure-skip-tls-verify': true,
    };
    flag = `--management-kubeconfig=${join(folder({ config: JSON.stringify(config) }), 'config')}`;
    await stage.start(flag);
  });

  async function killAfter(pattern: RegExp, begin: () => Promise<unknown>) {
    fatal = pattern;
    await begin();
    await until(() => fatal === undefined);
    assert.equal((await stage.operator.ended).code, null);
  }
  const restart = () => stage.start(flag);
  const keep = (minNodes: number) => stage.client.patch(NodePool, 'kept', { spec: { minNodes } });

  it('finishes the copies of a template whose making a kill cut short', async () => {
    await killAfter(/^POST .*configmaps$/, () =>
      stage.addType('md', 'kept').then(() => stage.addPool('kept')),
    );
    await killAfter(/^POST .*sandboxmachinetemplates$/, restart);
    await restart();
    await stage.has(NodePool, 'kept', 'Ready');
    for (const kind of [ConfigMap, k.SandboxMachineTemplate, k.KubeadmConfigTemplate])
      assert.equal(
        (await stage.management.list(kind, { labelSelector: 'poolwright.dev/cluster' })).length,
        1,
      );
  });

  const steps = {
    'the claim is made': /^GET .*\/machines\/kept-/,
    'the Machine is made': /^POST .*\/machines$/,
    'its bootstrap data is cloned': /^POST .*kubeadmconfigs$/,
    'its infrastructure is cloned': /^POST .*sandboxmachines$/,
    'the Machine is marked as whole': /^PATCH .*\/machines\/kept-/,
  };
  Object.entries(steps).forEach(([step, pattern], at) =>
    it(`has one of everything when it is killed once ${step}`, async () => {
      await killAfter(pattern, () => keep(at + 1));
      const claims = (await stage.claims('kept')).map(({ metadata }) => metadata.name).sort();
      await restart();
      assert.deepEqual(await stage.settled('kept', at + 1), claims);
    }),
  );

  it('has one of everything when it is killed before it has recorded the id', async () => {
    await keep(6);
    await until(async () => (await stage.claims('kept')).some(({ status }) => status?.provisioning));
    await stage.operator.stop('SIGKILL');
    await restart();
    await stage.settled('kept', 6);
  });

  it('passes doctor with the account of the management cluster', async () => {
    const { code, stdout } = await runCli(['doctor', ...stage.flags, flag], {
      env: { KUBECONFIG: stage.sandbox().kubeconfig },
    });
    assert.equal(code, 0, stdout);
  });

  it('leaves nothing of a half-made Machine whose pool is deleted, though it is killed again as it ends machines', async () => {
    await killAfter(/^POST .*kubeadmconfigs$/, () => keep(7));
    await stage.client.patch(NodePool, 'kept', { spec: { disruption: { budgets: [{ nodes: '100%' }] } } });
    await stage.client.delete(NodePool, 'kept');
    await killAfter(/^DELETE .*\/machines\//, restart);
    await restart();
    await stage.settled('kept', 0);
  });
});
