// Boots moto's instances: each becomes a simulated machine, from its own user data and launch template alone.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';
import { amountOf, amountsOf, labels } from '../../crds/index.js';
import { LocalMachine } from '../../operator/cloud/local/index.js';
import { machineName } from '../../operator/cloud/local/machine.js';
import type { Client } from '../../operator/sdk/index.js';
import { moto } from './moto.js';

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

async function boot(cluster: string, { InstanceId, InstanceType, InstanceLifecycle, ImageId, Placement }) {
  const { ec2, catalog } = await moto();
  const { UserData } = await ec2.describeInstanceAttribute({ InstanceId, Attribute: 'userData' });
  // moto does not say which template an instance came from, nor give it that template's disks.
  const [template, ...others] = (await launchTemplates(cluster)).filter(
    (it) => it.UserData === UserData?.Value,
  );
  assert.ok(template && others.length === 0);
  const lastPart = Buffer.from(UserData!.Value!, 'base64')
    .toString()
    .split(/^--poolwright-part.*$/m)
    .at(-2)!;
  const { spec } = parse(lastPart.slice(lastPart.indexOf('\n\n')));
  assert.equal(spec.cluster.name, cluster);
  const { maxPods, kubeReserved, evictionHard, registerWithTaints } = spec.kubelet.config;

  const hardware = amountsOf(catalog.instanceTypes.find(({ name }) => name === InstanceType)!.capacity);
  const disk = template.BlockDeviceMappings![0].Ebs!.VolumeSize! * 2 ** 30;
  const capacity = { ...hardware, pods: maxPods, 'ephemeral-storage': disk };
  const reserved = amountsOf(kubeReserved);
  const zone = Placement.AvailabilityZone;
  const flagged = spec.kubelet.flags[0].replace('--node-labels=', '').split(',');
  return {
    providerID: `aws:///${zone}/${InstanceId}`,
    claim: '',
    launchedAt: new Date().toISOString(),
    offering: { instanceType: InstanceType, zone, capacityType: InstanceLifecycle ?? 'on-demand', price: 0 },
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
export async function runKubelets(client: Client, cluster: string, signal: AbortSignal) {
  const booted = new Set<string>();
  while (!signal.aborted) {
    const running = new Map(
      (await runningInstances(cluster)).map((it) => [machineName(cluster, it.InstanceId!), it]),
    );
    for (const [name, instance] of running) {
      if (booted.has(name)) continue;
      await client.create(LocalMachine, { metadata: { name }, spec: await boot(cluster, instance) });
      booted.add(name);
    }
    for (const name of booted) {
      if (running.has(name)) continue;
      await client.delete(LocalMachine, { metadata: { name } });
      booted.delete(name);
    }
    await sleep(700);
  }
}
