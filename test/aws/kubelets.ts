// Boots the instances of moto or the stub: each becomes a simulated machine, from its own user data and launch template alone.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';
import { amountOf, amountsOf, labels } from '../../crds/index.js';
import { LocalMachine } from '../../operator/cloud/local/index.js';
import { machineName } from '../../operator/cloud/local/machine.js';
import type { Client } from '../../operator/sdk/index.js';
import { moto } from './moto.js';
import type { Stub } from './stub/index.js';

const ownedBy = (cluster: string) => [{ Name: 'tag:poolwright.dev/cluster', Values: [cluster] }];

export async function runningInstances(cluster: string) {
  const { Reservations = [] } = await (await moto()).ec2.describeInstances({ Filters: ownedBy(cluster) });
  return Reservations.flatMap(({ Instances = [] }) => Instances).filter(
    ({ State }) => State?.Name === 'running',
  );
}

export async function launchTemplates(cluster: string) {
  const { ec2 } = await moto();
  const { LaunchTemplates = [] } = await ec2.describeLaunchTemplates({ Filters: ownedBy(cluster) });
  const versions = LaunchTemplates.map(({ LaunchTemplateId }) =>
    ec2.describeLaunchTemplateVersions({ LaunchTemplateId }),
  );
  return (await Promise.all(versions)).map((it) => it.LaunchTemplateVersions![0].LaunchTemplateData!);
}

/** By id, how to find out what each running instance was launched with. */
type Instances = () => Promise<Map<string, () => Promise<object>>>;

export const onMoto =
  (cluster: string): Instances =>
  async () => {
    const { ec2, catalog } = await moto();
    const describe = async ({ InstanceId, InstanceType, InstanceLifecycle, ImageId, Placement }) => {
      const { UserData } = await ec2.describeInstanceAttribute({ InstanceId, Attribute: 'userData' });
      // moto does not say which template an instance came from, nor give it that template's disks.
      const [template, ...others] = (await launchTemplates(cluster)).filter(
        (it) => it.UserData === UserData?.Value,
      );
      assert.ok(template && others.length === 0);
      const [zone, gib] = [Placement.AvailabilityZone, template.BlockDeviceMappings![0].Ebs!.VolumeSize];
      return {
        catalog,
        instanceType: InstanceType,
        lifecycle: InstanceLifecycle,
        zone,
        gib,
        ImageId,
        UserData: UserData.Value,
      };
    };
    return new Map((await runningInstances(cluster)).map((it) => [it.InstanceId!, () => describe(it)]));
  };

export const onStub =
  (stub: Stub, catalog): Instances =>
  async () =>
    new Map(
      stub
        .running(() => true)
        .map((it) => [
          it.id,
          async () => ({ ...it, ...it.data, catalog, gib: it.data.BlockDeviceMapping[0].Ebs.VolumeSize }),
        ]),
    );

function boot(
  cluster: string,
  id: string,
  { catalog, instanceType, lifecycle, zone, gib, ImageId, UserData },
) {
  const lastPart = Buffer.from(UserData, 'base64')
    .toString()
    .split(/^--poolwright-part.*$/m)
    .at(-2)!;
  const { spec } = parse(lastPart.slice(lastPart.indexOf('\n\n')));
  assert.equal(spec.cluster.name, cluster);
  const { maxPods, kubeReserved, evictionHard, registerWithTaints } = spec.kubelet.config;

  const hardware = amountsOf(catalog.instanceTypes.find(({ name }) => name === instanceType)!.capacity);
  const disk = gib * 2 ** 30;
  const capacity = { ...hardware, pods: maxPods, 'ephemeral-storage': disk };
  const reserved = amountsOf(kubeReserved);
  const flagged = spec.kubelet.flags[0].replace('--node-labels=', '').split(',');
  return {
    providerID: `aws:///${zone}/${id}`,
    claim: '',
    launchedAt: new Date().toISOString(),
    offering: { instanceType, zone, capacityType: lifecycle ?? 'on-demand', price: 0 },
    image: ImageId,
    labels: {
      ...Object.fromEntries(flagged.map((pair) => pair.split('='))),
      [labels.arch]: 'amd64',
      [labels.os]: 'linux',
    },
    taints: registerWithTaints,
    capacity,
    allocatable: {
      pods: maxPods,
      cpu: hardware.cpu - reserved.cpu,
      memory: hardware.memory - reserved.memory - amountOf('memory', evictionHard['memory.available']),
      'ephemeral-storage':
        Math.floor(disk * (1 - parseFloat(evictionHard['nodefs.available']) / 100)) -
        reserved['ephemeral-storage'],
    },
    volumeLimits: {},
    bootSeconds: 0,
    agentSeconds: 0,
    tags: {},
  };
}

/** Keeps one LocalMachine for each running instance, until the signal fires. */
export async function runKubelets(
  client: Client,
  cluster: string,
  instances: Instances,
  signal: AbortSignal,
) {
  const booted = new Set<string>();
  while (!signal.aborted) {
    const running = await instances();
    const metadataOf = (id: string) => ({ name: machineName(cluster, id) });
    for (const [id, describe] of running) {
      if (booted.has(id)) continue;
      await client.create(LocalMachine, {
        metadata: metadataOf(id),
        spec: boot(cluster, id, await describe()),
      });
      booted.add(id);
    }
    for (const id of booted) {
      if (running.has(id)) continue;
      await client.delete(LocalMachine, { metadata: metadataOf(id) });
      booted.delete(id);
    }
    await sleep(700);
  }
}
