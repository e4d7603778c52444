// The examples and docs/argocd-flux.md under the real Argo CD.
import assert from 'node:assert/strict';
import { delimiter, dirname, join } from 'node:path';
import { NodePool } from '../../crds/index.js';
import { until } from '../support/operator.js';
import { findPrograms } from '../support/programs.js';
import { useStage } from './stage.js';
import { broken, noted, poolOf, sized, tellStory } from './story.js';
import { folderOf } from './tools.js';

const namespace = 'argocd';
const api = 'http://127.0.0.1:7080/api/v1/applications';
const waits = { 'poolwright.dev/wait-for-rollout': 'true' };
const later = (object) => noted(object, { 'argocd.argoproj.io/sync-wave': '1' });

describe('under Argo CD', function () {
  this.timeout(600_000);
  const stage = useStage();
  const argo = (...args: string[]) => stage.kubectl([...args, '--namespace', namespace]);
  const statusOf = async (name: string) =>
    (
      await stage.client.request({
        path: `/apis/argoproj.io/v1alpha1/namespaces/${namespace}/applications/${name}`,
      })
    ).status ?? {};
  async function call(method: string, path: string, body?: object) {
    const response = await fetch(api + path, {
      method,
      headers: { 'content-type': 'application/json' },
      body: body && JSON.stringify(body),
    });
    const answer = await response.json();
    assert.equal(response.status, 200, JSON.stringify(answer));
    return answer;
  }
  const general = { group: 'poolwright.dev', version: 'v1', kind: 'NodePool', resourceName: 'general' };
  const act = (action: string) =>
    call('POST', '/pools/resource/actions/v2', { ...general, name: 'pools', action });
  const offered = async () =>
    (await call('GET', `/pools/resource/actions?${new URLSearchParams(general)}`)).actions
      .filter((it) => !it.disabled)
      .map(({ name }) => name)
      .sort();
  const pool = () => stage.client.get(NodePool, 'general');
  let head: string;
  let isAdopted = false;

  const healthy = (name: string, revision?: string) =>
    until(async () => {
      const { sync, health, operationState, conditions, resources } = await statusOf(name);
      const trouble = resources?.filter(
        (it) => it.status !== 'Synced' || (it.health?.status ?? 'Healthy') !== 'Healthy',
      );
      assert.deepEqual(
        [sync?.status, health?.status, operationState?.phase, conditions, sync?.revision],
        ['Synced', 'Healthy', 'Succeeded', undefined, revision ?? sync?.revision],
        JSON.stringify([
          sync?.status,
          health?.status,
          operationState?.phase,
          operationState?.message,
          conditions,
          trouble,
        ]),
      );
    });
  const reads = (status: string, message: RegExp) =>
    until(async () => {
      const { health, resources = [] } = await statusOf('pools');
      const messages = resources.map((it) => it.health?.message).join('\n');
      assert.equal(health?.status, status, messages);
      assert.match(messages, message);
    });

  before(async () => {
    const programs = folderOf('argocd');
    const helpers = await findPrograms(['redis-server', 'kustomize', 'helm']);
    await stage.prepareFor(namespace, join(programs, 'crds'));
    const metadata = (name: string) => ({
      name,
      namespace,
      labels: { 'app.kubernetes.io/part-of': 'argocd' },
    });
    const any = { group: '*', kind: '*' };
    await stage.kubectl(
      ['apply'],
      [
        { apiVersion: 'v1', kind: 'ConfigMap', metadata: metadata('argocd-cm') },
        {
          apiVersion: 'v1',
          kind: 'Secret',
          metadata: metadata('argocd-secret'),
          stringData: { 'server.secretkey': 'test' },
        },
        {
          apiVersion: 'argoproj.io/v1alpha1',
          kind: 'AppProject',
          metadata: metadata('default'),
          spec: {
            sourceRepos: ['*'],
            destinations: [{ server: '*', namespace: '*' }],
            clusterResourceWhitelist: [any],
          },
        },
      ],
    );
    await argo('patch', 'configmap', 'argocd-cm', '--patch-file', 'deploy/argocd/argocd-cm.yaml');

    stage.start('redis', helpers['redis-server'], ['--bind', '127.0.0.1', '--save', '', '--dir', stage.dir]);
    const env = {
      PATH: [programs, dirname(helpers.kustomize), dirname(helpers.helm), process.env.PATH].join(delimiter),
      ARGOCD_FAKE_IN_CLUSTER: 'true',
      ARGOCD_GPG_ENABLED: 'false',
      ...Object.fromEntries(
        ['GNUPGHOME', 'SSH_DATA_PATH', 'TLS_DATA_PATH', 'PLUGINSOCKFILEPATH'].map((it) => [
          `ARGOCD_${it}`,
          stage.dir,
        ]),
      ),
    };
    const client = ['--namespace', namespace, '--repo-server=127.0.0.1:7081', '--repo-server-plaintext'];
    for (const [name, args] of Object.entries({
      'repo-server': ['--disable-tls', '--client-ca-path=', '--address=127.0.0.1', '--port=7081'],
      'application-controller': [...client, '--persist-resource-health', '--commit-server=127.0.0.1:7086'],
      server: [
        ...client,
        '--disable-auth',
        '--insecure',
        '--address=127.0.0.1',
        '--port=7080',
        '--dex-server=127.0.0.1:7556',
      ],
    }))
      stage.start(name, join(programs, 'argocd'), [...args, '--redis=127.0.0.1:6379'], {
        ...env,
        ARGOCD_BINARY_NAME: `argocd-${name}`,
      });
    await until(() => call('GET', ''));
    // Argo CD would remember for two minutes that its repo server was not up.
    await until(async () => (await fetch('http://127.0.0.1:8084/healthz?full=true')).ok);
  });

  const tool = {
    async install() {
      await stage.kubectl(['apply'], stage.example('argocd/operator.yaml'));
      await healthy('poolwright');
    },
    async adopt() {
      await stage.kubectl(['apply'], stage.example('argocd/pools.yaml'));
      isAdopted = true;
    },
    async push(pools, prod = []) {
      const first =
        prod.length > 0 ? pools.map((it) => (it.kind === 'NodePool' ? noted(it, waits) : it)) : pools;
      head = stage.commit({ pools: [...first, ...prod.map(later)] });
      if (isAdopted)
        await argo('annotate', '--overwrite', 'application/pools', 'argocd.argoproj.io/refresh=normal');
    },
    healthy: async () => (await healthy('pools', head), healthy('poolwright')),
    failed: (message) => reads('Degraded', message),
    async remove(what) {
      const name = what === 'pools' ? 'pools' : 'poolwright';
      // As `argocd app delete` does.
      await call('DELETE', `/${name}?cascade=true`);
      await argo('wait', '--for=delete', `application/${name}`, '--timeout=2m');
    },
  };

  tellStory(stage, tool, ({ general, rolledOut, assertReplaced }) => {
    it('pauses, resumes and undoes a roll by its actions, and shows the undo until the revert', async () => {
      const before = await stage.nodes('general');
      await act('pause');
      await tool.push(general(50));
      await tool.healthy();
      await until(async () => assert.equal((await pool()).status.phase, 'Paused'));
      assert.deepEqual(
        [await offered(), await stage.nodes('general')],
        [['resume', 'retry', 'undo'], before],
      );
      await act('resume');
      await assertReplaced('general', before);

      const rolled = await stage.nodes('general');
      await act('undo');
      await reads('Degraded', /Undone to general-.*differ from Git/);
      await assertReplaced('general', rolled);
      assert.deepEqual(await offered(), ['pause', 'retry']);
      const undone = await stage.nodes('general');
      await tool.push(general(40));
      await tool.healthy();
      await rolledOut('general');
      assert.deepEqual(await stage.nodes('general'), undone);
    });

    it('retries a failed canary by its action', async () => {
      await tool.push([broken('general'), poolOf('general')]);
      await tool.failed(/halted/);
      await act('retry');
      await until(async () => assert.equal((await pool()).status.phase, 'Canary'));
      await tool.push(general(40));
      await tool.healthy();
    });

    const marker = later(sized('marker', 20));
    it('applies the commit that ends a pause in Git, for which a later wave waits', async () => {
      const paused = (isPaused: boolean) => [
        sized('general', 60),
        noted(poolOf('general', { rollout: { paused: isPaused } }), waits),
        marker,
      ];
      await tool.push(paused(true));
      await reads('Degraded', /paused in Git/);
      await tool.push(paused(false));
      await tool.healthy();
    });

    it('applies the commit that corrects a mistyped templateRef, for which a later wave waits', async () => {
      await tool.push([sized('general', 60), poolOf('general', { templateRef: { name: 'genral' } }), marker]);
      await reads('Degraded', /genral, which does not exist/);
      await tool.push(general(40));
      await tool.healthy();
      await rolledOut('general');
    });
  });
});
