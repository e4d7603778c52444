// Gives each LocalMachine a running machine, and plays the agents that a cluster would run on its node.
import { rm } from 'node:fs/promises';
import path from 'node:path';
import { again, CSINode, Node, type Operator, progressing, ready, stalled } from '../../sdk/index.js';
import { hasDiskPressure } from '../simulator/node-conditions.js';
import { deviceChange, driversOf, isLiftedByAgent } from '../simulator/node-model.js';
import { isReachable, unlessOvertaken, type World } from '../simulator/world.js';
import { folderOf } from './csi-node.js';
import { type Instances, mostMachines } from './instances.js';

export function runMachines(operator: Operator, world: World, instances: Instances): void {
  world.machines.onChange((before, after) => {
    if (before && (after?.metadata.uid !== before.metadata.uid || after?.metadata.deletionTimestamp))
      instances.stop(before);
  });
  const controller = operator.controller({
    name: 'machine',
    for: world.machines,
    reconcile(machine, ctx) {
      const { name, deletionTimestamp } = machine.metadata;
      if (deletionTimestamp) return undefined;
      let instance = instances.of(machine);
      if (!instance) {
        instance = instances.start(machine);
        if (!instance) {
          const message = `This host runs at most ${mostMachines} real machines. Lower the pools' limits.`;
          return progressing('HostFull', message, { after: 2000 });
        }
        void instance.ended.then(() => controller.trigger(name));
      }
      const registeredAt =
        machine.status?.registeredAt ??
        (ctx.get(world.nodes, name) && new Date(ctx.clock.now()).toISOString());
      const status = { registeredAt, pid: instance.pid };
      if (!instance.running) {
        ctx.log.warn({ log: instance.log }, 'A machine ended by itself');
        return stalled('Ended', `The machine ended by itself. See ${instance.log}.`, { status });
      }
      instance.setFault(machine.spec.fault);
      if (registeredAt) return ready({ status });
      return progressing('Booting', 'Its Node has not registered.', {
        status,
        after: status.pid ? undefined : 200,
      });
    },
  });
}

export function runAgents(
  operator: Operator,
  world: World,
  instances: Instances,
  drivers: readonly string[],
): void {
  // Under pressure a kubelet deletes the images that no pod uses, and there is no registry to pull them from again.
  world.nodes.onChange((before, after) => {
    const machine =
      after && hasDiskPressure(before) && !hasDiskPressure(after) && world.machines.get(after.metadata.name);
    if (machine) instances.of(machine)?.importImages();
  });
  const csiNodes = operator.cache(CSINode);
  operator.controller({
    name: 'agents',
    for: world.nodes,
    async reconcile(node, ctx) {
      const { name, resourceVersion } = node.metadata;
      const machine = ctx.get(world.machines, name);
      const registeredAt = machine?.status?.registeredAt;
      if (!isReachable(machine) || !registeredAt || !instances.of(machine)?.running) return undefined;
      const wait = Date.parse(registeredAt) + machine.spec.agentSeconds * 1000 - ctx.clock.now();
      if (wait > 0) return again(wait);

      const devices = deviceChange(node.status ?? {}, machine);
      if (devices) await unlessOvertaken(ctx.client.patchStatus(Node, node, devices));
      if (machine.spec.fault === 'NotReady') return undefined;
      const wanted = driversOf(machine, drivers);
      await instances.startDrivers(machine, wanted);
      // The driver registers before it lifts its taint, or pods would come while there is no attach limit.
      const registered = ctx.get(csiNodes, name)?.spec.drivers as readonly unknown[] | null | undefined;
      if ((registered?.length ?? 0) < wanted.length) return undefined;
      const taints = node.spec?.taints ?? [];
      const kept = taints.filter(({ key }) => !isLiftedByAgent(machine, key));
      if (kept.length < taints.length)
        await unlessOvertaken(ctx.client.patch(Node, node, { spec: { taints: kept } }, { resourceVersion }));
      return undefined;
    },
  });
}

/** A volume that is to be retained keeps its data for a later PersistentVolume with the same handle. */
export function eraseDeletedVolumes({ log }: Operator, world: World, dir: string): void {
  world.volumes.onChange((before, after) => {
    const { csi, persistentVolumeReclaimPolicy } = before?.spec ?? {};
    if (after || !csi || persistentVolumeReclaimPolicy !== 'Delete') return;
    rm(path.join(dir, folderOf(csi.volumeHandle)), { recursive: true, force: true }).catch((error: unknown) =>
      log.warn({ error: String(error) }, "Could not erase a volume's data"),
    );
  });
}
