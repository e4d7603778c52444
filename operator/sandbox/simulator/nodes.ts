// The machine's side of a Node: booting, status, agents and heartbeats.
import { labels } from '../../../crds/index.js';
import { isMachineName } from '../../cloud/local/index.js';
import {
  again,
  type Client,
  CSINode,
  type DeepReadonly,
  Lease,
  Node,
  type Operator,
  ready,
  type ReconcileContext,
} from '../../sdk/index.js';
import { pressureAt } from './node-conditions.js';
import { driversOf, isLiftedByAgent, nodeFor, statusChange } from './node-model.js';
import { claimNames, hasFinished, isReachable, type Machine, unlessOvertaken, type World } from './world.js';

type CachedNode = DeepReadonly<Node>;

const scriptNotRun = {
  reason: 'ScriptNotRun',
  message:
    'A simulated machine does not run userData.script. Start the sandbox with --machines real to run it.',
};

export function bootMachines(operator: Operator, world: World): void {
  operator.controller({
    name: 'boot',
    for: world.machines,
    writes: [{ kind: Node, verbs: ['create'] }],
    async reconcile(machine, { client, clock, event, log }) {
      const note = machine.spec.script === undefined ? undefined : scriptNotRun;
      // A kubelet registers once, so a Node that someone deletes stays deleted.
      if (machine.status?.registeredAt) return ready(note);
      if (!isReachable(machine)) return undefined;
      const wait = Date.parse(machine.spec.launchedAt) + machine.spec.bootSeconds * 1000 - clock.now();
      if (wait > 0) return again(wait);
      await unlessOvertaken(client.create(Node, nodeFor(machine, new Date(clock.now()).toISOString())));
      if (note) {
        event(machine, { type: 'Warning', ...note });
        log.warn({}, note.message);
      }
      return ready({ ...note, status: { registeredAt: new Date(clock.now()).toISOString() } });
    },
  });
}

export function runNodes(operator: Operator, world: World, drivers: readonly string[]): void {
  const csiNodes = operator.cache(CSINode);
  operator.controller({
    name: 'node',
    for: world.nodes,
    writes: [
      { kind: Node, verbs: ['patch'] },
      { kind: Node, subresource: 'status', verbs: ['patch'] },
      { kind: CSINode, verbs: ['create'] },
    ],
    async reconcile(node, ctx) {
      const { name, resourceVersion } = node.metadata;
      if (!isMachineName(name)) return undefined;
      const machine = ctx.get(world.machines, name);
      const registeredAt = machine?.status?.registeredAt;
      if (isReachable(machine) && !registeredAt) return undefined;
      const now = ctx.clock.now();
      const wait =
        machine && registeredAt ? Date.parse(registeredAt) + machine.spec.agentSeconds * 1000 - now : 0;

      const change = statusChange(node.status ?? {}, {
        machine,
        agentsUp: wait <= 0,
        volumesInUse: volumesInUse(name, world, ctx),
        now: new Date(now).toISOString(),
      });
      if (change) {
        // The write brings this node round again, for the rest.
        await unlessOvertaken(ctx.client.patchStatus(Node, node, change, { resourceVersion }));
        return undefined;
      }
      const untilPressure = pressureAt(machine) - now;
      if (wait > 0) return again(untilPressure > 0 ? Math.min(wait, untilPressure) : wait);
      if (!isReachable(machine) || machine.spec.fault === 'NotReady') return undefined;

      // The driver registers before it lifts its taint, or pods would come while there is no attach limit.
      if (!ctx.get(csiNodes, name)) {
        await unlessOvertaken(ctx.client.create(CSINode, csiNodeFor(node, machine, drivers)));
      }
      await finishStartup(node, machine, ctx.client);
      return untilPressure > 0 && untilPressure < Infinity ? again(untilPressure) : undefined;
    },
  });
}

export function renewLeases(operator: Operator, world: World, intervalMs: number): void {
  const namespace = 'kube-node-lease';
  const leases = operator.cache(Lease, { namespace });
  operator.controller({
    name: 'heartbeat',
    for: world.nodes,
    writes: [{ kind: Lease, namespace, verbs: ['create', 'patch'] }],
    async reconcile(node, ctx) {
      const { name } = node.metadata;
      const machine = ctx.get(world.machines, name);
      if (!isReachable(machine)) return undefined;
      const now = ctx.clock.now();
      const last = leases.get(name, namespace)?.spec?.renewTime ?? node.metadata.creationTimestamp ?? '';
      const wait = Date.parse(last) + intervalMs - now;
      if (wait > 0) return again(wait);
      const spec = {
        holderIdentity: name,
        leaseDurationSeconds: Math.ceil((4 * intervalMs) / 1000),
        renewTime: new Date(now).toISOString().replace('Z', '000Z'),
      };
      await ctx.client.apply(Lease, { metadata: { ...ownedBy(node), namespace }, spec }, { force: true });
      return again(intervalMs);
    },
  });
}

/** The controller manager detaches a volume only once it has left this list. */
function volumesInUse(node: string, world: World, ctx: ReconcileContext<Node>): string[] {
  const inUse = new Set<string>();
  for (const pod of ctx.byIndex(world.pods, 'nodeWithVolumes', node)) {
    for (const claim of hasFinished(pod) ? [] : claimNames(pod)) {
      const volume = ctx.get(world.claims, claim, pod.metadata.namespace)?.spec?.volumeName;
      const csi = volume ? ctx.get(world.volumes, volume)?.spec?.csi : undefined;
      if (csi) inUse.add(`kubernetes.io/csi/${csi.driver}^${csi.volumeHandle}`);
    }
  }
  return [...inUse].sort();
}

function csiNodeFor(node: CachedNode, machine: Machine, drivers: readonly string[]): CSINode {
  const { volumeLimits } = machine.spec;
  const installed = driversOf(machine, drivers).map((name) => ({
    name,
    nodeID: node.metadata.name,
    topologyKeys: [labels.ebsZone],
    ...(name in volumeLimits && { allocatable: { count: volumeLimits[name] } }),
  }));
  return { metadata: ownedBy(node), spec: { drivers: installed } };
}

async function finishStartup(node: CachedNode, machine: Machine, client: Client): Promise<void> {
  const { zone } = machine.spec.offering;
  const taints = node.spec?.taints ?? [];
  const kept = taints.filter(({ key }) => !isLiftedByAgent(machine, key));
  if (kept.length === taints.length && node.metadata.labels?.[labels.ebsZone] === zone) return;
  const patch = { metadata: { labels: { [labels.ebsZone]: zone } }, spec: { taints: kept } };
  await unlessOvertaken(client.patch(Node, node, patch, { resourceVersion: node.metadata.resourceVersion }));
}

export function ownedBy({ metadata: { name, uid = '' } }: CachedNode): Node['metadata'] {
  return { name, ownerReferences: [{ apiVersion: 'v1', kind: 'Node', name, uid }] };
}
