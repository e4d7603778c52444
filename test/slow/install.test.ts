// The chart on a real control plane. No container runs there, so each Deployment's own arguments are run as a
// process, under its own ServiceAccount. The tests are steps of one story.
import assert from 'node:assert/strict';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { finalizer, labels, NodeClaim, NodePool, NodeTemplate } from '../../crds/index.js';
import { LocalCloud, LocalMachine } from '../../operator/cloud/local/index.js';
import { freePort } from '../../operator/sandbox/ports.js';
import {
  type Client,
  connect,
  CustomResourceDefinition,
  Deployment,
  Namespace,
  Node,
  Pod,
  PodDisruptionBudget,
} from '../../operator/sdk/index.js';
import { kubeconfigOfAccount } from '../../operator/testing/account.js';
import { chart, mayDo, renderChart } from '../support/chart.js';
import { runCli, startCli, useFolders } from '../support/cli.js';
import { useControlPlane } from '../support/control-plane.js';
import {
  defaultStorageClass,
  storyPool,
  storyTemplate,
  volumeClaimSpec,
  workload,
} from '../support/objects/stories.js';
import { conditionOf, nameOf, patience, until } from '../support/operator.js';
import { runProgram } from '../support/programs.js';

const namespace = 'capacity';

describe('installing with Helm', function () {
  this.timeout(patience);
  let client: Client;
  const processes: Record<string, ReturnType<typeof startCli>> = {};
  after(async () => {
    await Promise.all(Object.values(processes).map((each) => each.stop('SIGKILL')));
    client?.close();
  });
  afterEach(function () {
    if (this.currentTest?.state === 'failed')
      for (const { output } of Object.values(processes)) console.error(output.stderr.slice(-3000));
  });
  const plane = useControlPlane();
  const folder = useFolders();
  const cluster = () => ({ client, controlPlane: plane() });
  const helm = (...args: string[]) => runProgram('helm', [...args, '--namespace', namespace], plane());
  const kubectl = (args: string[], objects: object[]) =>
    runProgram('kubectl', [...args, '-f', '-'], {
      kubeconfig: plane().kubeconfig,
      input: objects.map((it) => stringify(it)).join('---\n'),
    });
  const release = (...args: string[]) =>
    runCli(['release', '-n', namespace, '--kubeconfig', plane().kubeconfig, ...args]);
  const ownPods = () => client.list(Pod, { namespace });
  const poolNodes = () => client.list(Node, { labelSelector: 'story=kept' });
  const shortNames = async () =>
    (await client.get(CustomResourceDefinition, 'nodepools.poolwright.dev')).spec.names.shortNames;

  before(async () => {
    client = await connect({ kubeconfig: plane().kubeconfig });
    await client.create(Namespace, {
      metadata: { name: namespace, labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } },
    });
  });

  it('has a simulator that names the remedy on a cluster without its CRD', async () => {
    const { code, stderr } = await runCli(['simulator', '--kubeconfig', plane().kubeconfig]);
    assert.equal(code, 1);
    assert.match(stderr, /lacks the CRD for LocalMachine\. Add --install/);
  });

  it('installs pods that the restricted security standard admits, and upgrades the CRDs', async () => {
    const older = folder();
    cpSync(chart, older, { recursive: true });
    const crd = join(older, 'generated/crds/nodepools.yaml');
    writeFileSync(crd, readFileSync(crd, 'utf8').replace(/(shortNames:\s+- )\w+/, '$1older'));
    await helm('install', 'poolwright', older, '--set', 'cloud=local');
    assert.deepEqual(await shortNames(), ['older']);

    await helm('upgrade', 'poolwright', chart, '--reset-then-reuse-values');
    assert.deepEqual(await shortNames(), NodePool.crd().spec.names.shortNames);
    await until(async () => assert.equal((await ownPods()).length, 3));
    await until(async () =>
      assert.equal((await client.get(PodDisruptionBudget, 'poolwright', namespace)).status.expectedPods, 2),
    );
  });

  it('makes no diff when the same chart is applied again, as Argo CD does', async () => {
    assert.equal(
      await kubectl(['diff', '--server-side', '--force-conflicts'], await renderChart({}, namespace)),
      '',
    );
  });

  it('gives the operator no way to other Secrets, to run a pod, or to widen its rights', async () => {
    const refused = [
      { verb: 'get', resource: 'secrets', namespace: 'default' },
      { verb: 'list', resource: 'secrets', namespace },
      { verb: 'get', resource: 'configmaps', namespace: 'kube-system' },
      { verb: 'create', resource: 'pods', namespace },
      { verb: 'patch', resource: 'pods', namespace },
      { verb: 'create', resource: 'pods', subresource: 'binding', namespace },
      { verb: 'create', resource: 'nodes' },
      { verb: 'patch', group: 'coordination.k8s.io', resource: 'leases', namespace: 'kube-system' },
      { verb: 'create', group: 'rbac.authorization.k8s.io', resource: 'rolebindings', namespace },
      { verb: 'patch', group: 'apiextensions.k8s.io', resource: 'customresourcedefinitions' },
    ];
    for (const request of refused)
      assert.equal(await mayDo(cluster(), request, namespace), false, JSON.stringify(request));
    assert.ok(await mayDo(cluster(), { verb: 'get', resource: 'secrets', namespace }, namespace));
  });

  it('serves a pod and its volume with the arguments and accounts of the chart, and answers its probes', async () => {
    const ports = { health: await freePort(), metrics: await freePort() };
    for (const { metadata, spec } of await client.list(Deployment, { namespace })) {
      const { serviceAccountName, containers } = spec.template.spec;
      const args = containers[0].args.map((arg) =>
        arg
          .replace(/^(--bind-address)=.*/, '$1=127.0.0.1')
          .replace(/^--(health|metrics)-port=.*/, (_, name) => `--${name}-port=${ports[name]}`),
      );
      const KUBECONFIG = await kubeconfigOfAccount(cluster(), namespace, serviceAccountName);
      processes[metadata.name] = startCli(args, { env: { KUBECONFIG } });
    }
    const volumes = [{ name: 'data', ephemeral: { volumeClaimTemplate: { spec: volumeClaimSpec } } }];
    await kubectl(
      ['apply'],
      [
        storyTemplate('kept'),
        storyPool('kept', { taints: undefined }),
        { apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass', ...defaultStorageClass },
        {
          apiVersion: 'apps/v1',
          kind: 'Deployment',
          ...(workload('kept', { podSpec: { volumes } }) as object),
        },
      ],
    );
    await until(async () => {
      const [pod] = await client.list(Pod, { namespace: 'default' });
      assert.equal(conditionOf(pod, 'Ready')?.status, 'True');
    });

    const [container] = (await client.get(Deployment, 'poolwright', namespace)).spec.template.spec.containers;
    for (const { httpGet } of [container.startupProbe, container.livenessProbe, container.readinessProbe])
      assert.equal((await fetch(`http://127.0.0.1:${ports[httpGet.port]}${httpGet.path}`)).status, 200);
    assert.equal((await fetch(`http://127.0.0.1:${ports.metrics}/metrics`)).status, 200);
    for (const { output } of Object.values(processes)) assert.doesNotMatch(output.stderr, /forbidden/);
  });

  it('keeps its own pods off the nodes that it manages', async () => {
    for (const { metadata } of await ownPods()) await client.delete(Pod, { metadata });
    await until(async () => {
      const messages = (await ownPods()).map((pod) => conditionOf(pod, 'PodScheduled')?.message ?? '');
      assert.equal(
        messages.filter((it) => /1 node\(s\) didn't match Pod's node affinity/.test(it)).length,
        3,
      );
    });
    assert.equal((await client.list(NodeClaim)).length, 1);
  });

  it('refuses to release while the operator runs, even given another namespace', async () => {
    const { code, stderr } = await release('--cloud', 'local', '--yes', '--namespace', 'default');
    assert.equal(code, 1);
    assert.match(stderr, /The operator is running/);
  });

  it('leaves CRDs, pools and nodes at an uninstall', async () => {
    for (const each of Object.values(processes)) assert.equal((await each.stop()).code, 0);
    await helm('uninstall', 'poolwright');
    assert.deepEqual(await client.list(Deployment, { namespace }), []);
    const crds = await client.list(CustomResourceDefinition);
    assert.equal(crds.filter(({ metadata }) => !metadata.deletionTimestamp).length, 6);
    assert.deepEqual((await client.list(NodePool)).map(nameOf), ['kept']);
    assert.equal((await poolNodes()).length, 1);
  });

  it('changes nothing without --yes, or under another cluster name', async () => {
    const [preview, wrong] = await Promise.all([
      release('--cloud', 'local'),
      release('--cloud', 'local', '--cluster-name', 'other', '--yes'),
    ]);
    assert.match(preview.stdout, /NodeClaims deleted: 1[^]*Add --yes/);
    assert.deepEqual([preview.code, wrong.code], [0, 1]);
    assert.match(wrong.stderr, /Give the --cluster-name/);
    assert.deepEqual((await poolNodes())[0].metadata.finalizers, [finalizer]);
    assert.equal((await client.list(NodeClaim)).length, 1);
  });

  it('releases nodes and finalizers with the operator gone, and hides the machines from a later sweep', async () => {
    const [node] = await poolNodes();
    const midDrain = {
      annotations: { 'poolwright.dev/draining': 'Drifted' },
      finalizers: [finalizer, 'example.com/other'],
    };
    await client.patch(Node, node, { metadata: midDrain, spec: { unschedulable: true } });
    await client.delete(NodePool, 'kept');
    const pods = async () =>
      (await client.list(Pod, { namespace: 'default' })).map(({ metadata }) => [
        metadata.uid,
        metadata.deletionTimestamp,
      ]);
    const podsBefore = await pods();

    const { code, stderr } = await release('--cloud', 'local', '--yes');
    assert.equal(code, 0, stderr);
    const [{ metadata, spec }] = await poolNodes();
    assert.deepEqual(
      [metadata.labels[labels.pool], metadata.finalizers, spec.unschedulable],
      [undefined, ['example.com/other'], undefined],
    );
    assert.deepEqual([await client.list(NodeClaim), await client.list(NodePool)], [[], []]);
    assert.equal((await client.get(NodeTemplate, 'kept')).metadata.finalizers, undefined);
    assert.deepEqual(await pods(), podsBefore);
    assert.equal((await client.list(LocalMachine)).length, 1);
    assert.deepEqual(await new LocalCloud({ client }).list(new AbortController().signal), []);
    assert.match((await release('--cloud', 'local', '--yes')).stdout, /holds nothing/);
  });

  it('installs again over the CRDs that it left', async () => {
    await helm('install', 'poolwright', chart, '--set', 'cloud=local');
    assert.ok(await client.get(NodeTemplate, 'kept'));
  });
});
