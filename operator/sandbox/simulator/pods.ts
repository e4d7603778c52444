import { isMachineName } from '../../cloud/local/index.js';
import { again, type Operator, Pod } from '../../sdk/index.js';
import { failAnnotation, type PodState, stateOf, statusFor } from './pod-model.js';
import { claimNames, hasFinished, isReachable, unlessOvertaken, type World } from './world.js';

/** A ReplicaSet replaces a failed pod at once, so the failure must take a while or the two would spin. */
const initFailsAfterMs = 2000;

export function runPods(operator: Operator, world: World): void {
  operator.controller({
    name: 'pod',
    for: world.pods,
    concurrency: 16,
    writes: [
      { kind: Pod, verbs: ['delete'] },
      { kind: Pod, subresource: 'status', verbs: ['patch'] },
    ],
    async reconcile(pod, ctx) {
      const { client, clock } = ctx;
      const { namespace, resourceVersion, deletionTimestamp, creationTimestamp = '' } = pod.metadata;
      const nodeName = pod.spec?.nodeName ?? '';
      if (!isMachineName(nodeName)) return undefined;
      const machine = ctx.get(world.machines, nodeName);
      const node = ctx.get(world.nodes, nodeName);
      if (!node && machine && !machine.status?.registeredAt) return undefined;
      const report = async (state: PodState): Promise<void> => {
        const status = hasFinished(pod)
          ? undefined
          : statusFor(pod, state, new Date(clock.now()).toISOString());
        if (status) await unlessOvertaken(client.patchStatus(Pod, pod, status, { resourceVersion }));
      };

      // On a machine that is gone no kubelet confirms a deletion, so its pods stay until the Node is removed.
      // Kubernetes would then take a minute to collect them; this does it at once.
      if (!node || (deletionTimestamp && isReachable(machine))) {
        // A Job's finalizer waits for the pod to end.
        if (pod.metadata.finalizers?.length) await report('killed');
        if (pod.metadata.deletionGracePeriodSeconds !== 0)
          await client.delete(Pod, pod, { gracePeriodSeconds: 0 });
        return undefined;
      }

      const fail = pod.metadata.annotations?.[failAnnotation];
      if (fail !== undefined && fail !== 'init' && fail !== 'ready' && pod.status?.phase === 'Pending') {
        const message = `The annotation ${failAnnotation} must be init or ready. Correct it, and the pod starts.`;
        ctx.event(pod, { type: 'Warning', reason: 'UnknownFailure', message });
        return undefined;
      }
      const claimsBound = claimNames(pod).every(
        (claim) => ctx.get(world.claims, claim, namespace)?.status?.phase === 'Bound',
      );
      const state = stateOf(pod, machine, claimsBound);
      const wait =
        state === 'failedInit' ? Date.parse(creationTimestamp) + initFailsAfterMs - clock.now() : 0;
      if (wait > 0) return again(wait);
      await report(state);
      return undefined;
    },
  });
}
