import { amountsOf } from '../../../crds/index.js';
import type { Pod } from '../../../crds/kubernetes.js';

type Amounts = Record<string, number>;

const combine =
  (merge: (a: number, b: number) => number) =>
  (...lists: Amounts[]): Amounts => {
    const result = {};
    for (const list of lists) for (const name in list) result[name] = merge(result[name] ?? 0, list[name]);
    return result;
  };
export const sum = combine((a, b) => a + b);
const largest = combine(Math.max);

export const isSidecar = (container): boolean => container.restartPolicy === 'Always';

/** What the pod holds on a node, its slot included. */
export function sizeOf(pod: Pod): Amounts {
  const { containers, initContainers = [], resources = {}, overhead } = pod.spec;
  let sidecars: Amounts = {};
  let startup: Amounts = {};
  for (const container of initContainers) {
    if (isSidecar(container)) sidecars = sum(sidecars, resized(pod, container));
    else startup = largest(startup, sum(sidecars, asked(container)));
  }
  const ofContainers = largest(startup, sum(sidecars, ...containers.map((c) => resized(pod, c))));
  // A pod-level limit stands in for a request only where no container asks for the resource.
  const whole = { ...amountsOf(resources.limits), ...ofContainers, ...amountsOf(resources.requests) };
  return sum(whole, amountsOf(overhead), { pods: 1 });
}

const asked = ({ resources }): Amounts => amountsOf({ ...resources?.limits, ...resources?.requests });

function resized({ status = {} }: Pod, container): Amounts {
  const actual = [...(status.containerStatuses ?? []), ...(status.initContainerStatuses ?? [])].find(
    ({ name }) => name === container.name,
  );
  if (!actual?.resources) return asked(container);
  const infeasible = status.conditions?.some(
    (c) => c.type === 'PodResizePending' && c.reason === 'Infeasible',
  );
  return largest(
    infeasible ? {} : asked(container),
    amountsOf(actual.resources.requests),
    amountsOf(actual.allocatedResources),
  );
}
