import { amountOf, amountsOf, type Amounts } from '../../crds/index.js';
import type { DeepReadonly, Pod } from '../../crds/kubernetes.js';

type PodSpec = NonNullable<DeepReadonly<Pod>['spec']>;
type Container = PodSpec['containers'][number];
type Totals = Record<string, number>;

export function addAmounts(total: Totals, more: Amounts, sign = 1): Totals {
  for (const name in more) total[name] = (total[name] ?? 0) + sign * (more[name] ?? 0);
  return total;
}

export function raiseAmounts(total: Totals, other: Amounts): Totals {
  for (const name in other) total[name] = Math.max(total[name] ?? 0, other[name] ?? 0);
  return total;
}

/** What the scheduler charges a node for the pod, its slot included. */
export function podRequests(spec: PodSpec, status?: DeepReadonly<Pod>['status']): Amounts {
  const total: Totals = { cpu: 0, memory: 0, pods: 1 };
  const asked = new Set<string>();
  const sizeOf = (container: Container): Totals => {
    const size = containerRequests(container, status);
    if (spec.resources) for (const name in size) asked.add(name);
    return size;
  };
  for (const container of spec.containers) addAmounts(total, sizeOf(container));

  if (spec.initContainers) {
    // An init container runs beside the sidecars that were started before it.
    const sidecars: Totals = {};
    const peak: Totals = {};
    for (const container of spec.initContainers) {
      if (container.restartPolicy === 'Always') addAmounts(sidecars, sizeOf(container));
      else raiseAmounts(peak, addAmounts(sizeOf(container), sidecars));
    }
    raiseAmounts(addAmounts(total, sidecars), peak);
  }

  if (spec.resources) {
    const { requests = {}, limits = {} } = spec.resources;
    for (const [name, quantity] of Object.entries({ ...limits, ...requests })) {
      const hugePages = name.startsWith('hugepages-');
      if (name !== 'cpu' && name !== 'memory' && !hugePages) continue;
      if (name in requests || hugePages || !asked.has(name)) total[name] = amountOf(name, quantity);
    }
  }
  return share(spec.overhead ? addAmounts(total, amountsOf(spec.overhead)) : total);
}

const sizes = new Map<number, Amounts>();

/** Replicas share one object, which lets the planner tell equal sizes by identity. */
function share(total: Totals): Amounts {
  const key = (total.memory ?? 0) / 1024 + (total.cpu ?? 0) * 7919;
  const known = sizes.get(key);
  if (known && isSame(known, total) && isSame(total, known)) return known;
  if (sizes.size >= 20_000) sizes.clear();
  sizes.set(key, total);
  return total;
}

function isSame(a: Amounts, b: Amounts): boolean {
  for (const name in a) if (a[name] !== b[name]) return false;
  return true;
}

function containerRequests({ name, resources }: Container, status: DeepReadonly<Pod>['status']): Totals {
  // Admission copies a limit into a missing request; templates have not been through it.
  const wanted = amountsOf(
    resources?.limits ? { ...resources.limits, ...resources.requests } : resources?.requests,
  );
  const actual =
    status?.containerStatuses?.find((s) => s.name === name) ??
    status?.initContainerStatuses?.find((s) => s.name === name);
  if (!actual?.resources) return wanted;
  // During an in-place resize the pod holds the larger size, unless the kubelet has refused the new one.
  const held = raiseAmounts(amountsOf(actual.resources.requests), amountsOf(actual.allocatedResources));
  const refused = status?.conditions?.some((c) => c.type === 'PodResizePending' && c.reason === 'Infeasible');
  return refused ? held : raiseAmounts(wanted, held);
}
