import { amountsOf, labels, taints } from '../../../crds/index.js';
import type { Cluster } from '../../snapshot/cluster.js';
import { impliedFeatures } from '../../snapshot/declared-features.js';
import type { NodeRecord } from '../../snapshot/node.js';
import { addAmounts } from '../../snapshot/pod-requests.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { isLocalStorage } from '../fleet/local-storage.js';
import { jobsOn } from '../fleet/pods.js';
import type { NodeInfo } from '../scheduling/node-info.js';
import type { DisruptionView } from '../disruption/index.js';
import type { Placement, Step } from '../step.js';

/** The machines that are gone once the step has run its course. */
export function goingWith(step: Step, { fleet, abandoned, state }: DisruptionView): Set<string> {
  const staying = new Set(step.cancelDrain.map(({ node }) => node));
  const leaving = fleet.disruptable.filter(
    (managed) =>
      !staying.has(managed.name) &&
      (managed.phase === 'draining' || abandoned.has(managed) || !state.nodeInfo(managed.name)),
  );
  return new Set([
    ...[...step.drain, ...step.replace].map(({ node }) => node),
    ...leaving.map(({ name }) => name),
  ]);
}

/**
 * Changes the cluster as if all of the step had been carried out and had succeeded: booting and launched
 * nodes are open, the nodes that were going have gone, and placed pods are Ready.
 */
export function applyStep(cluster: Cluster, step: Step, view: DisruptionView): void {
  const { fleet, state } = view;
  const { now } = view.clock;
  const open = (
    name: string,
    nodeInfo: NodeInfo,
    node: Partial<NodeRecord> & Pick<NodeRecord, 'pool' | 'capacity' | 'allocatable'>,
  ): void => {
    const base = { createdAt: now, deleting: false, ...node };
    // No driver publishes its storage, so it goes on standing for what is left of that.
    const storage = Object.entries(nodeInfo.free).filter(([resource]) => isLocalStorage(resource));
    const nodeLabels = {
      ...nodeInfo.labels,
      ...Object.fromEntries(storage.map(([resource, left]) => [resource, String(left)])),
      [labels.hostname]: cluster.nodes.get(name)?.labels[labels.hostname] ?? name,
    };
    cluster.nodes.set(name, {
      ...base,
      name,
      labels: nodeLabels,
      taints: nodeInfo.taints,
      allocatable: { ...node.allocatable, ...Object.fromEntries(storage) },
      declaredFeatures: fleet.declaresFeatures
        ? impliedFeatures.filter((feature) => !nodeInfo.missingFeatures?.includes(feature))
        : undefined,
      ready: true,
      readyChangedAt: now,
      cordoned: false,
      gated: false,
      openedAt: now,
      ...(nodeInfo.devices && { reported: node.reported ?? { capacity: {}, allocatable: {} } }),
    });
    if (nodeInfo.devices)
      cluster.deviceSlices.set(name, [
        { name, node: name, pool: name, generation: 0, sliceCount: 1, devices: nodeInfo.devices.devices },
      ]);
    cluster.csiNodes.set(name, { limits: nodeInfo.volumeLimits, topologyKeys: [] });
    for (const daemon of nodeInfo.daemons) {
      const pod = { ...daemon, name: `${daemon.name}-${name}`, node: name, running: true, readySince: now };
      cluster.setPod(pod.name, pod);
    }
  };

  const going = goingWith(step, view);
  for (const { node: name } of step.cancelDrain) {
    const node = cluster.nodes.get(name)!;
    cluster.nodes.set(name, {
      ...node,
      draining: undefined,
      cordoned: false,
      taints: node.taints.filter(({ key }) => key !== taints.cordon && key !== taints.draining),
    });
  }
  for (const managed of fleet.nodes) {
    const { name, nodeClaim, node } = managed;
    const nodeInfo = state.nodeInfo(name);
    if (managed.phase === 'booting' && nodeInfo && !going.has(name)) {
      const allocatable = [...state.podsOn(nodeInfo), ...nodeInfo.daemons].reduce(
        (total, pod) => addAmounts(total, pod.requests),
        { ...nodeInfo.free },
      );
      const capacity = node?.capacity ?? amountsOf(managed.type?.capacity);
      open(name, nodeInfo, {
        ...node,
        pool: managed.pool,
        revision: managed.revision,
        providerID: nodeClaim?.status.providerID,
        capacity,
        allocatable,
      });
      if (nodeClaim)
        cluster.nodeClaims.set(nodeClaim.name, {
          ...nodeClaim,
          status: { ...nodeClaim.status, nodeName: name },
        });
    }
  }
  state.planned.forEach((nodeInfo, index) => {
    const { name, pool, revision, capacity } = step.launch[index]!;
    open(name, nodeInfo, { pool, revision, capacity, allocatable: nodeInfo.option!.allocatable });
  });

  for (const placement of step.placements) {
    const pod = cluster.pods.get(placement.pod)!;
    // A pod whose node still waits for something has only had room kept for it.
    if (pod.node === undefined || going.has(pod.node))
      bind(cluster, state.podInfos.successorOf(pod), placement, view);
  }
  for (const name of going) {
    const finishing = jobsOn(view, fleet.node(name)!);
    for (const pod of [...cluster.pods.on(name)]) {
      const returns =
        pod.role === 'workload' && !pod.terminating && pod.owner !== undefined && !finishing.includes(pod);
      cluster.setPod(
        pod.name,
        returns ? { ...pod, node: undefined, readySince: undefined, running: false } : undefined,
      );
    }
    cluster.nodes.delete(name);
    cluster.deviceSlices.delete(name);
    cluster.nodeClaims.delete(fleet.node(name)?.nodeClaim?.name ?? '');
  }
  for (const [name, claim] of cluster.deviceClaims)
    if (going.has(claim.allocation?.node ?? ''))
      cluster.deviceClaims.set(name, { ...claim, allocation: undefined });
  for (const { revision: name, verdict } of step.verdicts)
    cluster.revisions.set(name, { ...cluster.revisions.get(name)!, verdict });
  cluster.memory = step.memory;
}

function bind(
  cluster: Cluster,
  pod: PodRecord,
  { node, volumes }: Placement,
  { state, clock: { now } }: DisruptionView,
): void {
  cluster.setPod(pod.name, {
    ...pod,
    node,
    boundAt: now,
    readySince: now,
    running: true,
    terminating: false,
    crashing: false,
    refusedSince: undefined,
  });
  for (const { volumeClaim: name = '', ephemeral } of pod.volumes) {
    const request =
      ephemeral && (pod.node || !cluster.volumeClaims.has(name))
        ? { ...ephemeral, name, deleting: false, lost: false, ownerUid: pod.uid }
        : undefined;
    const volumeClaim = request ?? cluster.volumeClaims.get(name);
    if (!volumeClaim || ('volumeName' in volumeClaim && volumeClaim.volumeName)) continue;
    const volumeName = volumes?.[name] ?? `volume for ${name}`;
    const existing = volumes?.[name] === undefined ? undefined : cluster.volumes.get(volumeName);
    const driver = state.podInfos.volumes.classOf(volumeClaim)?.driver;
    const zone = cluster.nodes.get(node)?.labels[labels.zone];
    const topology =
      zone === undefined || volumeClaim.accessModes.includes('ReadWriteMany')
        ? []
        : [[[{ key: labels.zone, operator: 'In', values: [zone] }]]];
    const made = {
      ...volumeClaim,
      labels: {},
      topology,
      attachment: driver === undefined ? undefined : { driver, id: volumeName },
    };
    cluster.volumes.set(volumeName, {
      ...(existing ?? made),
      name: volumeName,
      volumeClaim: name,
      available: false,
    });
    cluster.volumeClaims.set(name, { ...volumeClaim, volumeName, bindCompleted: true });
  }
}
