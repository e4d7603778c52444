import assert from 'node:assert/strict';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { labels, NodeClaim, NodePool, NodeTemplate } from '../../crds/index.js';
import { LocalMachine } from '../../operator/cloud/local/index.js';
import { ConfigMap, ControllerRevision, Deployment, Event, Pod } from '../../operator/sdk/index.js';
import { runCli, useFolders } from '../support/cli.js';
import { conditionOf, nameOf, until, useStories } from '../support/operator.js';
import { hostOf } from './infrastructure.js';
import * as k from './kinds.js';
import { named, namespace, secret, selecting, useStage } from './stage.js';

describe('the operator on Cluster API', () => {
  const stage = useStage();
  const folder = useFolders();
  before(() => stage.start());
  const story = useStories();

  const cli = (...args: string[]) => runCli(args, { env: { KUBECONFIG: stage.sandbox().kubeconfig } });
  const deploy = (app: string, replicas: number) => {
    const containers = [{ name: 'main', image: 'app', resources: { requests: { cpu: '3' } } }];
    const template = {
      metadata: { labels: { app } },
      spec: { containers, nodeSelector: { [labels.pool]: app }, terminationGracePeriodSeconds: 1 },
    };
    const spec = { replicas, selector: { matchLabels: { app } }, template };
    return stage.client.create(Deployment, { metadata: { name: app, namespace: 'default' }, spec });
  };
  const running = (app: string, count: number) =>
    until(async () => {
      const pods = await stage.client.list(Pod, { labelSelector: `app=${app}` });
      assert.deepEqual(
        pods.map((it) => conditionOf(it, 'Ready')?.status),
        Array(count).fill('True'),
      );
    });
  const scale = (name: string, replicas: number) =>
    stage.client.patch(Deployment, { metadata: { name, namespace: 'default' } }, { spec: { replicas } });
  const revisions = (pool: string) =>
    stage.client.list(ControllerRevision, { labelSelector: `${labels.pool}=${pool}` });
  const changeMachines = (type: string, spec: object) =>
    stage.management.patch(k.SandboxMachineTemplate, named(type), { spec: { template: { spec } } });
  const withOneNode = async (name: string, spec = {}) => {
    await stage.addType(`md-${name}`, name);
    await stage.addPool(name, spec);
    await deploy(name, 1);
    await running(name, 1);
    await stage.has(NodePool, name, 'RolledOut');
    return (await stage.settled(name, 1))[0];
  };

  story(
    'launches the cheapest selected type with the labels and taints of its pool, and removes it when it is empty',
    async () => {
      await stage.addType('md-web-small', 'web', { annotations: { 'poolwright.dev/price': '0.2' } });
      await stage.addType('md-web-large', 'web', { cpu: 16, annotations: { 'poolwright.dev/price': '5' } });
      await stage.addType('md-unselected', 'nobody', { annotations: { 'poolwright.dev/price': '0.01' } });
      await stage.addPool('web', {
        labels: { team: 'web' },
        taints: [{ key: 'soft', effect: 'PreferNoSchedule' }],
      });
      await deploy('web', 2);
      await running('web', 2);
      await stage.settled('web', 2);
      const claims = (await stage.claims('web')).map(
        ({ status }) => `${status.instanceType} ${status.zone} ${status.price} ${status.provisioning}`,
      );
      assert.deepEqual(claims.sort(), [
        'md-web-small rack-a 0.2 undefined',
        'md-web-small rack-b 0.2 undefined',
      ]);
      const [{ metadata, spec }] = await stage.nodes('web');
      assert.deepEqual(
        [
          metadata.labels.team,
          metadata.labels['example.com/own'],
          spec.taints.some(({ key }) => key === 'soft'),
        ],
        ['web', 'kept', true],
      );
      assert.equal(metadata.labels[labels.region], undefined);
      await scale('web', 0);
      await stage.settled('web', 0);
    },
  );

  story('rolls behind a canary when an infrastructure template changes', async () => {
    const before = await withOneNode('roll');
    await changeMachines('md-roll', { disk: 50 });
    await until(async () => assert.ok(!(await stage.claims('roll')).map(nameOf).includes(before)));
    const [after] = await stage.settled('roll', 1);
    assert.equal((await stage.management.get(k.SandboxMachine, after, namespace)).spec.disk, 50);
    await until(async () => {
      const verdicts = (await revisions('roll')).map(
        ({ metadata }) => JSON.parse(metadata.annotations['poolwright.dev/verdict']).result,
      );
      assert.deepEqual(verdicts, ['Good', 'Good']);
    });
  });

  story('halts on a bad template, and goes on scaling with the one before', async () => {
    await withOneNode('bad', { rollout: { soak: '10s' } });
    await changeMachines('md-bad', { fault: 'PodsFail' });
    await stage.has(NodePool, 'bad', 'Stalled');
    await scale('bad', 2);
    await running('bad', 2);
    for (const name of await stage.settled('bad', 2))
      assert.equal((await stage.management.get(k.SandboxMachine, name, namespace)).spec.fault, undefined);
  });

  story('holds a bad template against its own type, though another type has passed', async () => {
    await stage.addType('md-mixed-large', 'mixed', { cpu: 16 });
    await withOneNode('mixed');
    await changeMachines('md-mixed-large', { fault: 'PodsFail' });
    await until(async () => {
      const { revision, proved } = (await stage.client.get(NodePool, 'mixed')).status;
      const newest = (await revisions('mixed')).find((it) => it.revision === 2);
      assert.deepEqual([revision, proved], [newest.metadata.name, ['md-mixed']]);
    });
    await stage.has(NodePool, 'mixed', 'RolledOut');
    const [before] = await stage.settled('mixed', 1);
    const containers = [{ name: 'main', image: 'app', resources: { requests: { cpu: '12' } } }];
    const spec = { template: { spec: { containers } } };
    await stage.client.patch(Deployment, { metadata: { name: 'mixed', namespace: 'default' } }, { spec });
    await until(async () => {
      const { trials } = (await stage.client.get(NodePool, 'mixed')).status;
      assert.deepEqual(
        trials.map(({ architecture }) => architecture),
        ['md-mixed-large'],
      );
    });
    assert.ok((await stage.claims('mixed')).map(nameOf).includes(before));
    await scale('mixed', 0);
    await stage.client.delete(NodePool, 'mixed');
    await stage.settled('mixed', 0);
  });

  story('takes a new size with no roll, consolidates onto it, and rolls once that size changes', async () => {
    await withOneNode('size');
    await stage.addType('md-size-cheap', 'size', { annotations: { 'poolwright.dev/price': '0.001' } });
    await until(async () =>
      assert.deepEqual(
        (await stage.claims('size')).map(({ status }) => status?.instanceType),
        ['md-size-cheap'],
      ),
    );
    await stage.settled('size', 1);
    assert.equal((await revisions('size')).length, 1);
    await changeMachines('md-size-cheap', { disk: 1 });
    await until(async () => assert.equal((await revisions('size')).length, 2));
  });

  story('gives up a Machine that never provisions, says why, and blames its offering', async () => {
    await stage.addType('md-full', 'stuck', {
      machine: { neverProvisions: true },
      annotations: { 'poolwright.dev/price': '0.1' },
    });
    await stage.addType('md-free', 'stuck', { annotations: { 'poolwright.dev/price': '0.15' } });
    await stage.addPool('stuck', { startup: { timeout: '40s' } });
    await deploy('stuck', 1);
    await until(async () =>
      assert.match(
        conditionOf((await stage.claims('stuck'))[0], 'Registered').message,
        /to be provisioned: No host has room for it/,
      ),
    );
    await running('stuck', 1);
    await stage.settled('stuck', 1);
    const [{ status }] = await stage.claims('stuck');
    assert.equal(status.instanceType, 'md-free');
    const { holds } = (await stage.client.get(NodePool, 'stuck')).status;
    assert.deepEqual([...new Set(holds.map(({ reason }) => reason))], ['LaunchFailed']);
  });

  story('replaces a node that is not Ready, and a Machine that someone deletes', async () => {
    const first = await withOneNode('repair', { disruption: { unhealthyAfter: '3s' } });
    const replaced = async (name: string) => {
      await until(async () => assert.ok(!(await stage.claims('repair')).map(nameOf).includes(name)));
      await running('repair', 1);
      return (await stage.settled('repair', 1))[0];
    };
    await stage.client.patch(LocalMachine, hostOf(first), { spec: { fault: 'NotReady' } });
    const second = await replaced(first);
    await stage.management.delete(k.Machine, named(second));
    await replaced(second);
  });

  story('names a type with no capacity and an unknown bootstrap kind in a condition', async () => {
    await stage.addType('md-vague', 'odd', { hasCapacity: false });
    await stage.addType('md-other', 'odd', { bootstrap: k.OtherConfigTemplate });
    await stage.addPool('odd');
    await stage.has(
      NodeTemplate,
      'odd',
      'Stalled',
      /md-other: .*a OtherConfigTemplate; have the kubelet register with .*md-vague: .*annotate it with/,
    );
    const prefix = 'capacity.cluster-autoscaler.kubernetes.io';
    await stage.management.patch(k.MachineDeployment, named('md-vague'), {
      metadata: { annotations: { [`${prefix}/cpu`]: '4', [`${prefix}/memory`]: '16Gi' } },
    });
    await stage.has(
      NodeTemplate,
      'odd',
      'Degraded',
      /^MachineDeployment md-other: [^.]*a OtherConfigTemplate/,
    );
    await stage.has(NodeTemplate, 'odd', 'Ready');
  });

  it('has written no MachineDeployment, and has kept bootstrap data out of all that it writes', async () => {
    const managers = (await stage.management.list(k.MachineDeployment)).flatMap(({ metadata }) =>
      metadata.managedFields.map(({ manager }) => manager),
    );
    assert.ok(managers.includes('test') && !managers.includes('poolwright'));
    const { code, stdout } = await cli('snapshot');
    const stored = await Promise.all(
      [ControllerRevision, ConfigMap, Event, NodeClaim, NodePool, NodeTemplate].map((kind) =>
        stage.client.list(kind),
      ),
    );
    const all = JSON.stringify(stored) + stdout + stage.log();
    assert.deepEqual(
      [code, stdout.includes('md-roll'), all.includes(secret), all.includes('is forbidden')],
      [0, true, false, false],
    );
  });

  it('plans and replays a new pool on its catalog, and passes doctor but for what is unusable', async () => {
    const objects = [
      {
        apiVersion: 'poolwright.dev/v1',
        kind: 'NodeTemplate',
        metadata: { name: 'new' },
        spec: selecting('web'),
      },
      {
        apiVersion: 'poolwright.dev/v1',
        kind: 'NodePool',
        metadata: { name: 'new' },
        spec: { templateRef: { name: 'new' }, minNodes: 1 },
      },
    ];
    const trace = {
      apiVersion: 'poolwright.dev/v1',
      kind: 'Trace',
      version: 1,
      start: '2026-12-01T00:00:00Z',
      seconds: 3600,
    };
    const dir = folder({
      'pools.yaml': objects.map((it) => stringify(it)).join('---\n'),
      'day.jsonl': `${JSON.stringify(trace)}\n`,
    });
    const [pools, catalog] = ['pools.yaml', 'catalog.json'].map((file) => join(dir, file));
    const plan = await cli('plan', pools, '-o', 'json');
    assert.deepEqual(
      JSON.parse(plan.stdout).launch.map(({ instanceType }) => instanceType),
      ['md-web-small'],
      plan.stderr,
    );
    assert.equal((await cli('catalog', ...stage.flags, '--file', catalog)).stderr, '');
    const replay = await cli(
      'replay',
      pools,
      '--trace',
      join(dir, 'day.jsonl'),
      '--catalog',
      catalog,
      '-o',
      'json',
    );
    assert.equal(JSON.parse(replay.stdout).after.cost.toFixed(2), '0.20', replay.stderr);

    const { stdout } = await cli('doctor', ...stage.flags);
    assert.match(stdout, /^ok +Management RBAC.*^ok +MachineDeployment md-web-small: a Machine is allowed/ms);
    assert.deepEqual(
      stdout.match(/^FAIL +[^:]+:[^:]+/gm),
      ['FAIL  NodeTemplate odd: MachineDeployment md-other'],
      stdout,
    );
  });

  it('stalls while the Cluster is paused, and launches afterwards', async () => {
    const pause = (paused: boolean) => stage.management.patch(k.Cluster, named('prod'), { spec: { paused } });
    await pause(true);
    await stage.has(NodePool, 'web', 'Stalled', /The Cluster clusters\/prod is paused.*unpause it/);
    await scale('web', 1);
    await until(async () =>
      assert.match(conditionOf((await stage.claims('web'))[0], 'Launched').message, /is paused/),
    );
    await pause(false);
    await running('web', 1);
    await stage.settled('web', 1);
  });

  it('takes back a node whose claim was lost, as in a restore', async () => {
    const [name] = await stage.settled('roll', 1);
    const { uid } = (await stage.management.get(k.Machine, name, namespace)).metadata;
    await stage.operator.stop();
    await stage.client.patch(NodeClaim, name, { metadata: { finalizers: null } });
    await stage.client.delete(NodeClaim, name);
    await stage.start();
    assert.deepEqual(
      [await stage.settled('roll', 1), (await stage.management.get(k.Machine, name, namespace)).metadata.uid],
      [[name], uid],
    );
  });

  it('releases every Machine, and ends none', async () => {
    await stage.settled('size', 1);
    await stage.operator.stop();
    const running = async () =>
      (await stage.management.list(k.Machine))
        .filter(({ metadata }) => !metadata.deletionTimestamp)
        .map(nameOf);
    const before = await running();
    const { code, stderr } = await cli('release', ...stage.flags, '--yes');
    const ours = await stage.management.list(k.Machine, { labelSelector: 'poolwright.dev/cluster' });
    assert.deepEqual([code, stderr, ours, await running(), before.length > 4], [0, '', [], before, true]);
  });
});
