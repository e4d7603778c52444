// Watches the cluster from outside the operator, and notes when things happen.
import { NodeClaim, NodePool } from '../../../dist/crds/index.js';
import { connect, Deployment, Lease, Operator, Pod } from '../../../dist/operator/sdk/index.js';
import { conditionOf } from '../../support/operator.js';

const isRefused = ({ status }) =>
  status.conditions?.some(({ reason }) => reason === 'Unschedulable') ?? false;

export async function startWitness(kubeconfig) {
  const watcher = new Operator({ name: 'witness', client: await connect({ kubeconfig }) });
  const [refusedAt, claimedAt] = [new Map(), new Map()];
  const noteFirst = (times, pod) => times.has(pod) || times.set(pod, performance.now());
  const blank = () => ({ refused: 0, launched: 0, removed: 0, leaseGaps: [] });
  let seen = blank();

  watcher.cache(Pod, { fieldSelector: 'spec.nodeName=' }).onChange((before, pod) => {
    if (!pod || !isRefused(pod) || (before && isRefused(before))) return;
    seen.refused++;
    noteFirst(refusedAt, `${pod.metadata.namespace}/${pod.metadata.name}`);
  });
  watcher.cache(NodeClaim).onChange((before, claim) => {
    if (!claim) seen.removed++;
    if (before) return;
    seen.launched++;
    if (claim.spec.reason === 'PendingPods') for (const pod of claim.spec.pods) noteFirst(claimedAt, pod);
  });
  watcher.cache(Lease, { namespace: 'poolwright' }).onChange((before, after) => {
    if (before && after)
      seen.leaseGaps.push(Date.parse(after.spec.renewTime) - Date.parse(before.spec.renewTime));
  });
  const [apps, pools] = [watcher.cache(Deployment), watcher.cache(NodePool)];

  const stopping = new AbortController();
  const running = watcher.run(stopping.signal).finally(() => watcher.client.close());
  await watcher.ready;
  return {
    /** Writes through it are in the caches at once, so that `hasSettled` never answers for the time before. */
    client: watcher.client,
    /** Every pod runs, and every node is current. */
    hasSettled: () =>
      apps.list().every(({ spec, status }) => status.readyReplicas === spec.replicas) &&
      pools.list().every((pool) => conditionOf(pool, 'RolledOut')?.status === 'True'),
    /** What has happened since the last call. A pod that took room on another's node has no wait. */
    take() {
      const waits = [...claimedAt].flatMap(([pod, at]) =>
        refusedAt.has(pod) ? at - refusedAt.get(pod) : [],
      );
      const taken = { ...seen, waits };
      seen = blank();
      for (const times of [refusedAt, claimedAt]) times.clear();
      return taken;
    },
    async stop() {
      stopping.abort();
      await running;
    },
  };
}
