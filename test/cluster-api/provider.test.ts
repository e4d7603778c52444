import assert from 'node:assert/strict';
import { ClusterApiCloud } from '../../operator/cloud/cluster-api/cluster-api-cloud.js';
import { contractChecks } from '../../operator/provider/index.js';
import { ConfigMap, systemClock } from '../../operator/sdk/index.js';
import { launchRequest, offering, templateSpec } from '../support/launch.js';
import { nameOf, until } from '../support/operator.js';
import { silent } from '../unit/aws/connection.js';
import { applyAll } from './core.js';
import * as k from './kinds.js';
import { named, namespace, secret, selecting, useStage } from './stage.js';

describe('the Cluster API provider', () => {
  const stage = useStage();
  const { signal } = new AbortController();
  const cloud = (clusterName = 'prod', more = {}) =>
    new ClusterApiCloud({ client: stage.management, clusterName, namespace, log: silent, ...more });
  const resolve = (group: string, cluster?: string) =>
    cloud(cluster).resolve(templateSpec(selecting(group)), signal);
  const launch = async (claim: string, type: string, images?) =>
    cloud().launch(
      launchRequest(claim, {
        offerings: [offering(type, 'rack-b')],
        images: images ?? (await resolve(type)),
      }),
      signal,
    );
  const get = (kind, name: string) => stage.management.get(kind, name, namespace);
  const patch = (kind, name: string, fields) => stage.management.patch(kind, named(name), fields);

  describe('keeps the contract, and so', () => {
    const open = async (cluster: string) => {
      if (!(await get(k.Cluster, cluster)))
        await Promise.all([stage.addCluster(cluster), stage.addType(cluster, 'contract', { cluster })]);
      return cloud(cluster);
    };
    const template = selecting('contract');
    const badTemplates = [{}, selecting('none'), { ...template, userData: 'x' }];
    const exists = async ({ claim }) => Boolean(await get(k.SandboxMachine, claim));
    for (const { name, run } of contractChecks({ open, exists, template, badTemplates, timeout: 180_000 }))
      it(name, run);
  });

  it('makes a Machine that no MachineSet takes, in its failure domain, and that owns its clones', async () => {
    await stage.addType('plain', 'plain');
    await launch('one', 'plain');
    const machine = await until(async () =>
      (await get(k.Machine, 'one')).status?.nodeRef ? get(k.Machine, 'one') : false,
    );
    assert.deepEqual(machine.metadata.labels, {
      'cluster.x-k8s.io/cluster-name': 'prod',
      'poolwright.dev/cluster': 'prod',
    });
    assert.deepEqual(
      [machine.spec.failureDomain, machine.metadata.ownerReferences?.some((it) => it.controller) ?? false],
      ['rack-b', false],
    );
    for (const kind of [k.SandboxMachine, k.KubeadmConfig])
      assert.deepEqual(
        (await get(kind, 'one')).metadata.ownerReferences.map(({ uid }) => uid),
        [machine.metadata.uid],
      );
  });

  it("touches no Machine that is not ours, though it has the claim's name", async () => {
    await stage.addType('theirs', 'theirs');
    const { spec } = (await get(k.MachineDeployment, 'theirs')).spec.template;
    const toClone = (reference) => ({ ...reference, kind: reference.kind.replace('Template', '') });
    await stage.management.create(k.Machine, {
      ...named('taken'),
      spec: {
        ...spec,
        infrastructureRef: toClone(spec.infrastructureRef),
        bootstrap: { dataSecretName: 'x' },
      },
    });
    await assert.rejects(launch('taken', 'theirs'), { name: 'OfferingsRefused' });
    await cloud().terminate({ claim: 'taken' }, signal);
    await cloud().release({ claim: 'taken' }, signal);
    const { deletionTimestamp, managedFields } = (await get(k.Machine, 'taken')).metadata;
    assert.deepEqual(
      [
        deletionTimestamp,
        JSON.stringify(managedFields).includes('poolwright'),
        await get(k.SandboxMachine, 'taken'),
      ],
      [undefined, false, undefined],
    );
  });

  it('gives another image for a changed template or version, and the same for a renamed one', async () => {
    await stage.addType('moving', 'moving');
    await stage.addType('twin', 'unused');
    const images = [];
    const note = async () => images.push((await resolve('moving'))['type/moving']);
    const change = (spec) => patch(k.MachineDeployment, 'moving', { spec: { template: { spec } } });
    await note();
    await change({ infrastructureRef: { name: 'twin' }, bootstrap: { configRef: { name: 'twin' } } }).then(
      note,
    );
    await patch(k.SandboxMachineTemplate, 'twin', { spec: { template: { spec: { disk: 1 } } } }).then(note);
    await patch(k.KubeadmConfigTemplate, 'twin', {
      spec: { template: { spec: { preKubeadmCommands: ['true'] } } },
    }).then(note);
    await change({ version: 'v1.34.1' }).then(note);
    assert.deepEqual([images[0] === images[1], new Set(images).size], [true, 4]);

    await stage.management.delete(k.SandboxMachineTemplate, named('moving'));
    await launch('earlier', 'moving', { 'type/moving': images[0] });
    const [machine, infrastructure, config] = await Promise.all(
      [k.Machine, k.SandboxMachine, k.KubeadmConfig].map((kind) => get(kind, 'earlier')),
    );
    assert.deepEqual(
      [machine.spec.version, infrastructure.spec.disk, config.spec.preKubeadmCommands],
      ['v1.34.0', undefined, undefined],
    );
  });

  it('deletes the copies of an image once nothing has used it for an hour', async () => {
    await stage.addCluster('tidy');
    await stage.addType('tidy', 'tidy', { cluster: 'tidy' });
    const images = [];
    for (const disk of [1, 2, 3]) {
      await patch(k.SandboxMachineTemplate, 'tidy', { spec: { template: { spec: { disk } } } });
      images.push((await resolve('tidy', 'tidy'))['type/tidy']);
    }
    const list = (kind) => stage.management.list(kind, { labelSelector: 'poolwright.dev/cluster=tidy' });
    const stopping = new AbortController();
    let now = 0;
    const kept = [];
    const sleep = async () => {
      if ((now += 90_000) % (45 * 60_000) === 0) kept.push((await list(ConfigMap)).length);
      if (kept.length === 4) stopping.abort();
    };
    await cloud('tidy', { clock: { ...systemClock, monotonic: () => now, sleep } }).run(stopping.signal, {
      refresh() {},
      imagesInUse: () => new Set([images[0]]),
    });
    assert.deepEqual(kept, [3, 3, 2, 2]);
    await until(async () =>
      assert.deepEqual(
        (await list(k.SandboxMachineTemplate)).map(({ spec }) => spec.template.spec.disk).sort(),
        [1, 3],
      ),
    );
  });

  it('launches nothing while the control plane is upgraded, and then no kubeadm of the version before', async () => {
    await stage.addType('skewed', 'skewed');
    await stage.addType('raised', 'skewed');
    const before = await resolve('skewed');
    await patch(k.SandboxControlPlane, 'prod', { spec: { version: 'v1.35.0' } });
    try {
      const { machine, exclusions } = await launch('held', 'skewed');
      assert.deepEqual(
        [machine, exclusions[0].message],
        [undefined, 'the control plane is being upgraded to v1.35.0'],
      );
      await stage.management.patchStatus(k.SandboxControlPlane, named('prod'), { version: 'v1.35.0' });
      await patch(k.MachineDeployment, 'raised', { spec: { template: { spec: { version: 'v1.35.0' } } } });
      const { faults } = await cloud().network(templateSpec(selecting('skewed')), signal);
      assert.match(faults.join(), /^MachineDeployment skewed: kubeadm v1.34.0 cannot join/);
      assert.deepEqual(Object.keys(await resolve('skewed')), ['type/raised']);
      await assert.rejects(launch('held', 'raised', before), /TemplateRejected: kubeadm v1.34.0 cannot join/);
    } finally {
      await patch(k.SandboxControlPlane, 'prod', { spec: { version: 'v1.34.0' } });
      await stage.management.patchStatus(k.SandboxControlPlane, named('prod'), { version: 'v1.34.0' });
    }
  });

  it('gives no answer, and ends nothing, for a Cluster that is missing or paused', async () => {
    await stage.addType('waiting', 'waiting');
    await launch('waits', 'waiting');
    for (const ask of [
      cloud('typo').list(signal),
      cloud('typo').find('waits', signal),
      resolve('waiting', 'typo'),
    ].map((it) => assert.rejects(it, /Cluster clusters\/typo does not exist.*Correct --cluster-name/)))
      await ask;
    await patch(k.Cluster, 'prod', { spec: { paused: true } });
    try {
      await assert.rejects(cloud().terminate({ claim: 'waits' }, signal), /is paused/);
      await assert.rejects(launch('more', 'waiting', { 'type/waiting': 'any' }), /is paused/);
    } finally {
      await patch(k.Cluster, 'prod', { spec: { paused: false } });
    }
    assert.ok(
      (await cloud().list(signal)).some(({ claim, state }) => claim === 'waits' && state !== 'terminating'),
    );
  });

  it('quotes nothing of bootstrap data that the server refuses', async () => {
    await stage.addType('refused', 'refused');
    const metadata = { name: 'quotes' };
    const apiVersion = 'admissionregistration.k8s.io/v1';
    const resourceRules = [
      {
        apiGroups: [k.KubeadmConfig.group],
        apiVersions: ['*'],
        operations: ['CREATE'],
        resources: ['kubeadmconfigs'],
      },
    ];
    const validations = [
      {
        expression: "!object.metadata.name.startsWith('refused')",
        messageExpression: 'string(object.spec.files[0].content)',
      },
    ];
    await applyAll(stage.managementPlane().kubeconfig, [
      {
        apiVersion,
        kind: 'ValidatingAdmissionPolicy',
        metadata,
        spec: { matchConstraints: { resourceRules }, validations },
      },
      {
        apiVersion,
        kind: 'ValidatingAdmissionPolicyBinding',
        metadata,
        spec: { policyName: 'quotes', validationActions: ['Deny'] },
      },
    ]);
    const probe = { ...named('refused'), spec: { files: [{ path: '/x', content: secret }] } };
    await until(() =>
      assert.rejects(stage.management.create(k.KubeadmConfig, probe, { dryRun: true }), new RegExp(secret)),
    );
    const error = await launch('refused', 'refused').catch((it) => it);
    assert.match(
      String(error),
      /^TemplateRejected: The management cluster refused the KubeadmConfig refused \(422/,
    );
    assert.ok(!`${error.stack}${error.cause}`.includes(secret));
    await cloud().terminate({ claim: 'refused' }, signal);
    await until(async () =>
      assert.ok(!(await stage.management.list(k.Machine)).map(nameOf).includes('refused')),
    );
  });
});
