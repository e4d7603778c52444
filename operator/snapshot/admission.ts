import type { DeepReadonly, Pod } from '../../crds/kubernetes.js';
import type { Cluster } from './cluster.js';
import { byName } from './metadata.js';

type PodSpec = NonNullable<DeepReadonly<Pod>['spec']>;

/** A pod template as the API server would store a pod made from it: with LimitRange defaults, its RuntimeClass and its priority. */
export function admit(spec: PodSpec, namespace: string, cluster: Cluster): PodSpec {
  const limits = [...cluster.limitRanges.values()]
    .filter((range) => range.namespace === namespace)
    .sort(byName)
    .flatMap((range) => range.limits ?? [])
    .filter((limit) => limit.type === 'Container');
  const defaults = limits.reduceRight(
    (all, limit) => ({ ...all, ...limit.max, ...limit.default, ...limit.defaultRequest }),
    {},
  );
  const withDefaults = (container: PodSpec['containers'][number]): typeof container => ({
    ...container,
    resources: {
      requests: { ...defaults, ...container.resources?.limits, ...container.resources?.requests },
    },
  });
  const runtime = cluster.runtimeClasses.get(spec.runtimeClassName ?? '');
  const { priorityClasses } = cluster;
  const priorityClass = spec.priorityClassName
    ? priorityClasses.get(spec.priorityClassName)
    : [...priorityClasses.values()].find(({ isDefault }) => isDefault);
  return {
    ...spec,
    priority: spec.priority ?? priorityClass?.value,
    containers: spec.containers.map(withDefaults),
    initContainers: spec.initContainers?.map(withDefaults),
    overhead: spec.overhead ?? runtime?.overhead?.podFixed,
    nodeSelector: { ...spec.nodeSelector, ...runtime?.scheduling?.nodeSelector },
    tolerations: [...(spec.tolerations ?? []), ...(runtime?.scheduling?.tolerations ?? [])],
  };
}
