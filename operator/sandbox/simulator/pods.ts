// The kubelet's side of a pod: it writes what pod-model.ts decides, and confirms deletions.
import { isMachineName, LocalMachine } from '../../cloud/local/index.js';
import {
  again,
  type DeepReadonly,
  Node,
  type Operator,
  Pod,
  type ReconcileContext,
} from '../../sdk/index.js';
import { isMirror } from './mirror-pods.js';
import { hasDiskPressure } from './node-conditions.js';
import { endOf, nextFor, orphaned, terminated, unreachable } from './pod-model.js';
import { differs, type Status } from './pod-status.js';
import { stagingOf } from './staging.js';
import { claimNames, hasFinished, isReachable, unlessOvertaken, type World } from './world.js';

type CachedPod = DeepReadonly<Pod>;

export function runPods(operator: Operator, world: World): void {
  // By uid. A kubelet that has begun to stop a pod keeps to that grace period, even if a second deletion shortens it.
  const killTimes = new Map<string | undefined, number>();
  world.pods.onChange((before, after) => {
    if (before && before.metadata.uid !== after?.metadata.uid) killTimes.delete(before.metadata.uid);
  });

  operator.controller({
    name: 'pod',
    for: world.pods,
    concurrency: 16,
    writes: [
      { kind: Pod, verbs: ['delete'] },
      { kind: Pod, subresource: 'status', verbs: ['patch'] },
    ],
    async reconcile(pod, ctx) {
      const { namespace, uid, deletionTimestamp } = pod.metadata;
      const nodeName = pod.spec?.nodeName ?? '';
      if (!isMachineName(nodeName)) return undefined;
      const machine = ctx.get(world.machines, nodeName);
      const node = ctx.get(world.nodes, nodeName);
      if (!node && machine && !machine.status?.registeredAt) return undefined;
      const staging = stagingOf(pod, machine?.spec.image);
      const now = ctx.clock.now();

      if (!node) {
        // Kubernetes takes a minute to collect the pods of a removed Node. Only a slow pod is left to wait for that.
        if (staging.stop !== 'slow' && (await isRemoved(nodeName, ctx)))
          await remove(pod, orphaned(pod, now), ctx);
        return undefined;
      }
      if (!isReachable(machine)) {
        // No kubelet confirms a deletion, so the pod stays until the Node is removed.
        await report(pod, unreachable(pod, now), ctx);
        return undefined;
      }
      if (deletionTimestamp) {
        if (staging.stop === 'slow') {
          const killAt = killTimes.get(uid) ?? Date.parse(deletionTimestamp);
          if (!killTimes.has(uid))
            ctx.event(pod, { type: 'Normal', reason: 'Killing', message: 'Stopping its containers' });
          killTimes.set(uid, killAt);
          const wait = endOf(pod, staging, killAt, now) - now;
          if (wait > 0) return again(wait);
        }
        // Deleting a mirror does not stop the static pod.
        await remove(pod, isMirror(pod) ? undefined : terminated(pod, staging, now), ctx);
        return undefined;
      }
      if (hasFinished(pod)) return undefined;
      if (staging.mistake && pod.status?.phase === 'Pending') {
        ctx.event(pod, { type: 'Warning', reason: 'UnknownFailure', message: staging.mistake });
        return undefined;
      }

      const { status, dueAt } = nextFor(pod, {
        machine,
        staging,
        hasDiskPressure: hasDiskPressure(node),
        claimsBound: claimNames(pod).every(
          (claim) => ctx.get(world.claims, claim, namespace)?.status?.phase === 'Bound',
        ),
        neighbours: () => world.pods.byIndex('node', nodeName),
        now,
      });
      await report(pod, status, ctx);
      return dueAt === undefined ? undefined : again(dueAt - now);
    },
  });
}

/** Asks the server, as the watch on pods may be ahead of those on machines and nodes. */
async function isRemoved(name: string, { client }: ReconcileContext<Pod>): Promise<boolean> {
  const machine = await client.get(LocalMachine, name);
  if (machine && !machine.status?.registeredAt) return false;
  return (await client.get(Node, name)) === undefined;
}

/** False if the pod has changed meanwhile, which brings it round again. */
async function report(
  pod: CachedPod,
  status: Status | undefined,
  { client }: ReconcileContext<Pod>,
): Promise<boolean> {
  if (!status || hasFinished(pod) || !differs(pod.status, status)) return true;
  const { resourceVersion } = pod.metadata;
  return unlessOvertaken(client.patchStatus(Pod, pod, status, { resourceVersion }));
}

async function remove(pod: CachedPod, last: Status | undefined, ctx: ReconcileContext<Pod>): Promise<void> {
  if ((await report(pod, last, ctx)) && pod.metadata.deletionGracePeriodSeconds !== 0)
    await ctx.client.delete(Pod, pod, { gracePeriodSeconds: 0 });
}
