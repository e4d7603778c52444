import { amountOf, amountsOf, type Amounts } from '../../crds/index.js';
import type { DeepReadonly, Pod } from '../../crds/kubernetes.js';

type PodSpec = NonNullable<DeepReadonly<Pod>['spec']>;
type Container = PodSpec['containers'][number];
type Quantities = Readonly<Record<string, string>>;
/** The client's types are older than the sizes of the whole pod, which came with Kubernetes 1.35. */
type PodStatus = NonNullable<DeepReadonly<Pod>['status']> & {
  readonly resources?: { readonly requests?: Quantities };
  readonly allocatedResources?: Quantities;
};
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
export function podRequests(spec: PodSpec, status?: PodStatus): Amounts {
  const total = containersTotal(spec, status);
  if (spec.resources) Object.assign(total, podLevelRequests(spec, status));
  return share(spec.overhead ? addAmounts(total, amountsOf(spec.overhead)) : total);
}

/** During an in-place resize the pod holds the larger size, unless the kubelet has refused the new one. */
function containersTotal(spec: PodSpec, status: PodStatus | undefined): Totals {
  const sizeBy =
    (sizeOf: (wanted: Totals, enacted: Totals, allocated: Totals) => Totals) =>
    (container: Container): Totals => {
      const wanted = wantedBy(container);
      const actual =
        status?.containerStatuses?.find((s) => s.name === container.name) ??
        status?.initContainerStatuses?.find((s) => s.name === container.name);
      if (!actual?.resources) return wanted;
      return sizeOf(wanted, amountsOf(actual.resources.requests), amountsOf(actual.allocatedResources));
    };
  const isRefused = isResizeRefused(status);
  // From 1.37 the scheduler adds the containers up first, and takes the largest sum. A snapshot does not tell the
  // version, so only a pod with the status of a recent kubelet counts that way. The older rule never charges less.
  if (!status?.allocatedResources)
    return sumOf(
      spec,
      sizeBy((wanted, enacted, allocated) =>
        raiseAmounts(raiseAmounts(enacted, allocated), isRefused ? {} : wanted),
      ),
    );
  const held = raiseAmounts(
    sumOf(
      spec,
      sizeBy((_wanted, enacted) => enacted),
    ),
    sumOf(
      spec,
      sizeBy((_wanted, _enacted, allocated) => allocated),
    ),
  );
  return isRefused ? held : raiseAmounts(held, sumOf(spec, wantedBy));
}

function sumOf(spec: PodSpec, sizeOf: (container: Container) => Totals): Totals {
  const total: Totals = { cpu: 0, memory: 0, pods: 1 };
  for (const container of spec.containers) addAmounts(total, sizeOf(container));
  if (!spec.initContainers) return total;
  // An init container runs beside the sidecars that were started before it.
  const sidecars: Totals = {};
  const peak: Totals = {};
  for (const container of spec.initContainers) {
    if (container.restartPolicy === 'Always') addAmounts(sidecars, sizeOf(container));
    else raiseAmounts(peak, addAmounts(sizeOf(container), sidecars));
  }
  return raiseAmounts(addAmounts(total, sidecars), peak);
}

/** The resources for which `spec.resources` takes the place of the containers' sum. */
function podLevelRequests(spec: PodSpec, status: PodStatus | undefined): Totals {
  const { requests = {}, limits = {} } = spec.resources ?? {};
  const containers = [...spec.containers, ...(spec.initContainers ?? [])];
  const held = status?.resources
    ? raiseAmounts(amountsOf(status.resources.requests), amountsOf(status.allocatedResources))
    : {};
  const total: Totals = {};
  for (const [name, quantity] of Object.entries({ ...limits, ...requests })) {
    const hugePages = name.startsWith('hugepages-');
    if (name !== 'cpu' && name !== 'memory' && !hugePages) continue;
    if (!(name in requests) && !hugePages && containers.some((it) => name in wantedBy(it))) continue;
    const wanted = name in held && isResizeRefused(status) ? 0 : amountOf(name, quantity);
    total[name] = Math.max(wanted, held[name] ?? 0);
  }
  return total;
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

/** Admission copies a limit into a missing request; templates have not been through it. */
const wantedBy = ({ resources }: Container): Totals =>
  amountsOf(resources?.limits ? { ...resources.limits, ...resources.requests } : resources?.requests);

const isResizeRefused = (status: PodStatus | undefined): boolean =>
  status?.conditions?.some((c) => c.type === 'PodResizePending' && c.reason === 'Infeasible') === true;
