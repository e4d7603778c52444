import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { GitSource, NodePool } from '../../crds/index.js';
import { localCatalog } from '../../operator/cloud/local/index.js';
import {
  connect,
  CustomResourceDefinition,
  Deployment,
  Node,
  Pod,
  type Client,
} from '../../operator/sdk/index.js';
import { runCli, startCli, useFolders } from '../support/cli.js';
import { eventually } from '../support/control-plane.js';
import { createRepo } from '../support/git.js';
import { findPrograms } from '../support/programs.js';

// The steps follow one another, as in a user's session.
describe('sandbox, run, plan and explain together', () => {
  const folder = useFolders();
  const started: ReturnType<typeof startCli>[] = [];
  let cwd: string, kubeconfig: string, client: Client, repo: ReturnType<typeof createRepo>;
  let sandbox: ReturnType<typeof startCli>, operator: ReturnType<typeof startCli>;
  const example = (name: string) => readFileSync(join('examples/pools', name), 'utf8');
  const cli = (line: string) => runCli(line.split(' '), { cwd, env: { KUBECONFIG: kubeconfig } });
  const start = (line: string) => {
    started.push(startCli(line.split(' '), { cwd }));
    return started.at(-1)!;
  };

  before(async function () {
    this.timeout(15 * 60_000);
    await findPrograms(['etcd', 'kube-apiserver', 'kube-scheduler', 'kube-controller-manager'], {});
    repo = createRepo();
    repo.commit({ 'general.yaml': example('general.yaml'), 'template.yaml': example('template.yaml') });
    cwd = folder({
      'catalog.json': JSON.stringify(localCatalog, (key, value) => (key === 'price' ? 2 * value : value)),
      'next/general.yaml': example('general.yaml'),
      'next/template.yaml': example('template.yaml').replace('20Gi', '30Gi'),
    });
    kubeconfig = join(cwd, 'box/kubeconfig');
    sandbox = start('sandbox --dir box --catalog catalog.json');
    await eventually(() => assert.match(sandbox.output.stderr, /The sandbox is ready/), { timeout: 120_000 });
    client = await connect({ kubeconfig });
  });
  after(async () => {
    client?.close();
    await Promise.all(started.map((each) => each.stop()));
    repo?.remove();
  });

  it('refuses to run without its namespace', async () => {
    const { code, stderr } = await cli('run --cloud local --namespace absent');
    assert.equal(code, 1);
    assert.match(
      stderr,
      /^error: .* lacks the namespace absent\. Run `kubectl create namespace absent`.*\n$/,
    );
  });

  it('turns a commit and a pending pod into a node', async () => {
    operator = start(
      'run --cloud local --kubeconfig box/kubeconfig --catalog catalog.json --allow-local-git --steer=false',
    );
    await client.create(GitSource, { metadata: { name: 'pools' }, spec: { url: repo.url } });
    const labels = { app: 'web' };
    const containers = [{ name: 'web', image: 'web', resources: { requests: { cpu: '1' } } }];
    await client.create(Deployment, {
      metadata: { name: 'web', namespace: 'default' },
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } },
    });
    await eventually(async () => (await client.list(Pod))[0]?.status?.phase === 'Running', {
      timeout: 50_000,
    });
    await eventually(async () => (await client.get(NodePool, 'general'))?.status?.updatedNodes === 1);
  });

  it('plans against the live cluster, at the prices that the operator published', async () => {
    const { code, stdout } = await cli('plan next --detailed-exitcode');
    assert.equal(code, 2);
    assert.match(
      stdout,
      /^Plan: 1 workload restarted, 1 node replaced, 0 added, 0 removed\. Cost a month: \$116\.80 → \$116\.80\.\n/,
    );
    assert.match(stdout, /template\.disks\[0\]\.size: 20Gi → 30Gi/);
    assert.doesNotMatch(stdout, /Warnings/);
    assert.equal((await cli(`plan ${repo.dir} --detailed-exitcode`)).code, 0);
  });

  it('explains a live pod, and a node after it has gone', async () => {
    const [pod] = await client.list(Pod);
    const node = pod!.spec!.nodeName!;
    assert.ok((await cli(`explain pod/default/${pod!.metadata.name}`)).stdout.includes(node));
    await client.delete(Node, node);
    await eventually(async () => assert.match((await cli(`explain node/${node}`)).stdout, /went|gone/i));
  });

  it('stops the operator on SIGTERM, having logged only JSON', async () => {
    const { code, stderr } = await operator.stop('SIGTERM');
    const messages = stderr
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).msg);
    assert.equal(code, 0);
    assert.ok(messages.includes('Operator started'));
    assert.equal(messages.at(-1), 'Operator stopped');
  });

  it('refuses to run without a CRD, and says how to install it', async () => {
    await client.delete(CustomResourceDefinition, 'gitsources.poolwright.dev');
    await eventually(() => assert.rejects(client.list(GitSource)));
    assert.match(
      (await cli('run --cloud local')).stderr,
      /lacks the CRDs for GitSource\. Install them with `poolwright crds/,
    );
  });

  it('stops the sandbox on SIGINT, after which the cluster is reported as unreachable', async () => {
    const stale = join(folder({ kubeconfig: readFileSync(kubeconfig) }), 'kubeconfig');
    assert.equal((await sandbox.stop('SIGINT')).code, 0);
    assert.equal(existsSync(kubeconfig), false);
    for (const line of ['run --cloud local', 'plan next']) {
      const { code, stderr } = await cli(`${line} --kubeconfig ${stale}`);
      assert.equal(code, 1);
      assert.match(stderr, /^error: Cannot reach the cluster at https:\/\/127\.0\.0\.1:\d+: .*\n$/);
    }
  });
});
