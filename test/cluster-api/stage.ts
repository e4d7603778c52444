// A workload cluster on the sandbox, with its management cluster, and the operator as a process.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { labels, NodeClaim, NodePool, NodeTemplate } from '../../crds/index.js';
import { LocalMachine } from '../../operator/cloud/local/index.js';
import { connect, Namespace, Node, Secret } from '../../operator/sdk/index.js';
import { installAccount } from '../support/chart.js';
import { startCli } from '../support/cli.js';
import { useControlPlane, useSandbox } from '../support/control-plane.js';
import { conditionOf, nameOf, until } from '../support/operator.js';
import { startCore } from './core.js';
import { startInfrastructure } from './infrastructure.js';
import * as k from './kinds.js';

export const namespace = 'clusters';
/** It stands in every bootstrap template. */
export const secret = 'a-bootstrap-secret-4711';
export const selecting = (group: string) => ({
  clusterApi: { machineDeployments: { matchLabels: { group } } },
});
export const named = (name: string) => ({ metadata: { name, namespace } });

export function useStage({ isSeparate = false } = {}) {
  const stops = [];
  // Declared first, so that these stop before their clusters do.
  after(async () => {
    await stage.operator?.stop('SIGKILL');
    for (const stop of stops.reverse()) await stop();
  });
  afterEach(function () {
    if (this.currentTest?.state === 'failed') console.error(stage.log().split('\n').slice(-40).join('\n'));
  });
  const sandbox = useSandbox();
  const other = isSeparate ? useControlPlane({ scheduler: false }) : () => sandbox().controlPlane;
  const outputs = [];
  let account: string;

  const stage = {
    sandbox,
    managementPlane: other,
    management: undefined,
    operator: undefined,
    get client() {
      return sandbox().client;
    },
    log: () => outputs.map(({ stderr }) => stderr).join(''),

    async addCluster(name: string) {
      const { management } = stage;
      if (await management.get(k.Cluster, name, namespace)) return;
      const metadata = {
        name: `${name}-kubeconfig`,
        namespace,
        labels: { 'cluster.x-k8s.io/cluster-name': name },
      };
      await management.create(Secret, {
        metadata,
        stringData: { value: readFileSync(sandbox().kubeconfig, 'utf8') },
      });
      await management.create(k.SandboxCluster, {
        ...named(name),
        spec: { controlPlaneEndpoint: { host: '127.0.0.1', port: 1 } },
      });
      const failureDomains = [{ name: 'rack-a' }, { name: 'rack-b' }];
      await management.patchStatus(k.SandboxCluster, named(name), {
        initialization: { provisioned: true },
        failureDomains,
      });
      await management.create(k.SandboxControlPlane, { ...named(name), spec: { version: 'v1.34.0' } });
      await management.patchStatus(k.SandboxControlPlane, named(name), {
        initialization: { controlPlaneInitialized: true },
        version: 'v1.34.0',
      });
      const spec = {
        infrastructureRef: k.referenceTo(k.SandboxCluster, name),
        controlPlaneRef: k.referenceTo(k.SandboxControlPlane, name),
      };
      await management.create(k.Cluster, { ...named(name), spec });
      await until(async () =>
        assert.equal((await management.get(k.Cluster, name, namespace)).status.failureDomains.length, 2),
      );
    },

    /** A MachineDeployment with no replicas, and its two templates. Its infrastructure template gives its capacity. */
    async addType(
      name: string,
      group: string,
      {
        cluster = 'prod',
        cpu = 4,
        machine = {},
        annotations = {},
        hasCapacity = true,
        bootstrap = k.KubeadmConfigTemplate,
      } = {},
    ) {
      const { management } = stage;
      const capacity = { cpu, memory: `${cpu * 4}Gi` };
      await management.create(k.SandboxMachineTemplate, {
        ...named(name),
        spec: { template: { spec: { ...capacity, ...machine } } },
      });
      if (hasCapacity) await management.patchStatus(k.SandboxMachineTemplate, named(name), { capacity });
      const nodeRegistration = { kubeletExtraArgs: [{ name: 'node-labels', value: 'example.com/own=kept' }] };
      const config = {
        files: [{ path: '/etc/token', content: secret }],
        joinConfiguration: { nodeRegistration },
      };
      await management.create(bootstrap, { ...named(name), spec: { template: { spec: config } } });
      const own = { 'example.com/set': name };
      await management.create(k.MachineDeployment, {
        metadata: { name, namespace, labels: { group }, annotations },
        spec: {
          ...{ clusterName: cluster, replicas: 0, selector: { matchLabels: own } },
          template: {
            metadata: { labels: own },
            spec: {
              ...{
                clusterName: cluster,
                version: 'v1.34.0',
                infrastructureRef: k.referenceTo(k.SandboxMachineTemplate, name),
              },
              bootstrap: { configRef: k.referenceTo(bootstrap, name) },
            },
          },
        },
      });
    },

    /** A template and a pool of that name, which select the types of that group. */
    async addPool(name: string, spec = {}) {
      await stage.client.create(NodeTemplate, { metadata: { name }, spec: selecting(name) });
      const own = { templateRef: { name }, rollout: { soak: '2s' }, consolidation: { after: '2s' }, ...spec };
      await stage.client.create(NodePool, { metadata: { name }, spec: own });
    },

    flags: ['--cloud=cluster-api', '--cluster-name=prod', `--cluster-namespace=${namespace}`],
    /** As the chart's ServiceAccount. */
    async start(...more: string[]) {
      const clusterApi = { namespace, kubeconfigSecret: isSeparate ? 'management' : '' };
      account ??= await installAccount(sandbox(), { cloud: 'cluster-api', clusterName: 'prod', clusterApi });
      stage.operator = startCli([
        'run',
        ...stage.flags,
        `--kubeconfig=${account}`,
        '--leader-elect=false',
        ...more,
      ]);
      outputs.push(stage.operator.output);
    },

    nodes: (pool: string) => stage.client.list(Node, { labelSelector: `${labels.pool}=${pool}` }),
    claims: (pool: string) => stage.client.list(NodeClaim, { labelSelector: `${labels.pool}=${pool}` }),
    has: (kind, name: string, type: string, message = /^/, status = 'True') =>
      until(async () => {
        const object = await stage.client.get(kind, name);
        const condition = conditionOf(object, type);
        assert.equal(condition?.status, status, JSON.stringify(object?.status));
        assert.match(condition.message ?? '', message);
        return condition;
      }),

    /** Waits until the pool has that many open nodes, each with one of everything, and nothing else. Gives their names. */
    settled: (pool: string, count: number) =>
      until(async () => {
        const claimOf = ({ metadata, spec }) =>
          spec.claim ?? metadata.labels?.[labels.claim] ?? metadata.name;
        const ofPool = async (client, kind) =>
          (await client.list(kind))
            .map(claimOf)
            .filter((name) => name.startsWith(`${pool}-`))
            .sort();
        const claims = await stage.claims(pool);
        assert.deepEqual(
          claims.map((it) => conditionOf(it, 'Ready')?.status),
          Array(count).fill('True'),
        );
        const names = claims.map(nameOf).sort();
        for (const kind of [k.Machine, k.SandboxMachine, k.KubeadmConfig])
          assert.deepEqual(await ofPool(stage.management, kind), names, kind.kind);
        for (const kind of [LocalMachine, Node])
          assert.deepEqual(await ofPool(stage.client, kind), names, kind.kind);
        return names;
      }),
  };

  before(async function () {
    this.timeout(15 * 60_000);
    stage.management = await connect({
      kubeconfig: other().kubeconfig,
      fieldManager: 'test',
      onWarning() {},
    });
    stops.push(() => stage.management.close());
    stops.push(await startCore(other(), stage.management, stage.client));
    stops.push(startInfrastructure(stage.management, stage.client));
    await stage.management.create(Namespace, { metadata: { name: namespace } });
    await stage.addCluster('prod');
  });
  return stage;
}
