// Cleans up after a hand-over that its drain will not finish, by reattaching or deleting the detached pod. It watches
// those pods themselves, so none is forgotten over a restart.
import { again, type Operator, Pod, ReplicaSet } from '../../../sdk/index.js';
import { detachmentOf } from '../../../snapshot/pod.js';
import { trim } from '../../../snapshot/kinds/index.js';
import type { Caches, CachedPod } from '../../shared/caches.js';
import { isDraining } from '../../shared/node-changes.js';
import { changePod } from './change-pod.js';
import { reattach } from './detach.js';

/**
 * ReplicaSets are too many to watch. A change to one nearly always shows in its Deployment, and this covers the rest.
 */
const lookAgainMs = 10_000;

export function addHandOverController(operator: Operator, caches: Caches, mayPatch: boolean): void {
  operator.controller({
    name: 'hand-over',
    for: operator.cache(Pod, {
      transform: (pod): CachedPod | undefined =>
        detachmentOf(pod.metadata) && !pod.metadata.deletionTimestamp ? trim(pod) : undefined,
    }),
    writes: [
      { kind: Pod, verbs: mayPatch ? ['get', 'patch', 'delete'] : ['get', 'delete'] },
      { kind: ReplicaSet, verbs: ['get'] },
    ],
    async reconcile(pod, ctx) {
      const { client } = ctx;
      const { namespace } = pod.metadata;
      const { hash = '', replicaSet: owner } = detachmentOf(pod.metadata) ?? {};
      const node = ctx.get(caches.nodes, pod.spec?.nodeName ?? '');
      const deployment =
        owner && ctx.get(caches.deployments, owner.name.slice(0, -hash.length - 1), namespace);
      const replicaSet = owner && (await client.get(ReplicaSet, owner.name, namespace));

      // If it were reattached, it could be detached again before its ReplicaSet deleted it.
      if (replicaSet?.spec?.replicas === 0) {
        await client.delete(Pod, pod);
        return undefined;
      }
      if (deployment && node && isDraining(node)) return again(lookAgainMs);
      if (await changePod(client, pod, reattach)) {
        const why = deployment ? 'its node no longer drains' : 'no Deployment asks for a hand-over any more';
        ctx.event(pod, {
          type: 'Normal',
          reason: 'HandOverCalledOff',
          message: `Given back to its ReplicaSet, as ${why}.`,
        });
      }
      return undefined;
    },
  });
}
