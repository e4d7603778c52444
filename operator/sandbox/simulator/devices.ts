// The DRA drivers of simulated machines. They count as installed once the cluster has a DeviceClass.
import { DeviceClass, ResourceSlice } from '../../../crds/kubernetes.js';
import { sliceSpecsOf } from '../../cloud/planning/index.js';
import { again, type Operator } from '../../sdk/index.js';
import { ownedBy } from './nodes.js';
import { isReachable, unlessOvertaken, type World } from './world.js';

export function publishDevices(operator: Operator, world: World): void {
  const classes = operator.cache(DeviceClass, { optional: true });
  const slices = operator.cache(ResourceSlice, { optional: true });
  operator.controller({
    name: 'devices',
    for: world.nodes,
    writes: [{ kind: ResourceSlice, verbs: ['create', 'delete'] }],
    async reconcile(node, ctx) {
      const machine = ctx.get(world.machines, node.metadata.name);
      const registeredAt = machine?.status?.registeredAt;
      if (!isReachable(machine) || !machine.spec.devices || !registeredAt || ctx.list(classes).length === 0)
        return undefined;
      const wait = Date.parse(registeredAt) + machine.spec.agentSeconds * 1000 - ctx.clock.now();
      if (wait > 0) return again(wait);
      for (const [index, spec] of sliceSpecsOf(node.metadata.name, machine.spec.devices).entries()) {
        const name = `${node.metadata.name}-${index}`;
        const slice = ctx.get(slices, name);
        if (machine.spec.fault === 'NoDevices') {
          if (slice) await ctx.client.delete(ResourceSlice, slice);
        } else if (!slice) {
          await unlessOvertaken(
            ctx.client.create(ResourceSlice, { metadata: { ...ownedBy(node), name }, spec }),
          );
        }
      }
      return undefined;
    },
  });
}
