// How the scenario and the invariants read plain objects.
import { annotations, labels } from '../../crds/index.js';

export const foreignNode = 'foreign';

export const poolOf = (object) => object.metadata.labels?.[labels.pool];
export const noteOn = (object, key) => object?.metadata.annotations?.[annotations[key]];
export const conditionOf = (object, type) => object.status?.conditions?.find((it) => it.type === type);
export const holds = (object, type) => conditionOf(object, type)?.status === 'True';

/** Whether the condition changed so lately that the operator need not have seen it. Its time is in whole seconds. */
export const isNews = ({ faults }, object, type) =>
  Date.parse(conditionOf(object, type)?.lastTransitionTime) + 1000 > faults.horizon;

export const ownerOf = (pod) => pod.metadata.ownerReferences?.[0];
export const hasFinished = (pod) => ['Succeeded', 'Failed'].includes(pod.status?.phase);
/** Whether a pod, or a template of pods, fails wherever it runs. */
export const hasBug = (pod) => Boolean(pod?.behaviour?.crashes || pod?.behaviour?.exits);
export const runsToCompletion = (pod) => ['Never', 'OnFailure'].includes(pod.spec.restartPolicy);

/** The pods on a node that are not a daemon's or static, and are neither finished nor leaving. */
export const workloadsOn = (store, node) =>
  store
    .list('Pod')
    .filter((pod) => pod.spec.nodeName === node && !['DaemonSet', 'Node'].includes(ownerOf(pod)?.kind))
    .filter((pod) => !pod.metadata.deletionTimestamp && !hasFinished(pod));

export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
