// The promises of docs/reliability.md, judged from the objects and machines themselves, with none of the planner's code.
import { amountOf, annotations, labels } from '../../crds/index.js';
import { catalog, foreignNode } from './scenario.js';

const poolOf = (object) => object.metadata.labels?.[labels.pool];
const noteOn = (object, key) => object?.metadata.annotations?.[annotations[key]];
const holds = (object, type) =>
  object.status?.conditions?.some((it) => it.type === type && it.status === 'True');
const cpuOf = ({ instanceType }) =>
  catalog.instanceTypes.find(({ name }) => name === instanceType).capacity.cpu;
const millicores = ({ cpu }) => amountOf('cpu', cpu);
const isWorkload = ({ metadata }) => metadata.ownerReferences[0].kind !== 'DaemonSet';
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const voluntary = ['Drifted', 'Expired', 'Empty', 'Underutilized', 'PoolRemoved'];

export class Invariants {
  /** The most opened nodes that each pool has had, which bounds what a percentage was taken of. */
  #mostOpened = {};
  #drained = new Set();
  /** An eviction may have been on its way when its drain was called off. */
  #spared = new Set();

  constructor(private simulation) {}

  #require(holds, promise, detail) {
    if (!holds) this.simulation.fail(promise, detail);
  }

  #machineOf(node) {
    return this.simulation.cloud.machines.find((machine) => machine.node === node);
  }

  /** Nothing but the operator has harmed it. */
  #isSound(node) {
    const machine = this.#machineOf(node);
    return !machine.isDoomed && !/NotReady/.test(machine.request.template.userData);
  }

  /** Judges one write of the operator's. */
  around({ method, kind, name, subresource }, write) {
    const { store } = this.simulation;
    const before = name && store.get(kind, name);
    const node = kind === 'Node' ? name : kind === 'Pod' && subresource !== 'status' && before?.spec.nodeName;
    this.#require(node !== foreignNode, 'no foreign node is touched', `${method} of ${kind} ${name}`);
    if (kind === 'Pod' && method === 'DELETE' && before && this.#machineOf(node)?.state !== 'ended')
      this.simulation.fail(
        'no PodDisruptionBudget is broken',
        `${name} is deleted, not evicted, while its machine runs`,
      );

    const answer = write();
    if (answer.code) return answer;
    if (subresource === 'eviction' && node) {
      const isDraining = noteOn(store.get('Node', node), 'draining') || this.#spared.has(node);
      this.#require(
        isDraining,
        'no drain starts before its replacement is open',
        `${name} is evicted from ${node}, which is in service`,
      );
    }
    if (kind === 'Node') this.#afterNodeChange(before, answer);
    if (kind === 'NodeClaim' && before && !store.get(kind, name)) this.#afterClaimEnded(name);
    return answer;
  }

  #afterNodeChange(before, node) {
    const { store, scenario, cloud } = this.simulation;
    const { name } = node.metadata;
    const [pool, reason] = [poolOf(node), noteOn(node, 'draining')];
    const opened = store.list('Node').filter((it) => poolOf(it) === pool && noteOn(it, 'openedAt'));
    const most = (this.#mostOpened[pool] = Math.max(this.#mostOpened[pool] ?? 0, opened.length));
    if (reason) this.#drained.add(name);
    if (noteOn(before, 'draining') && !reason) {
      this.#spared.add(name);
      this.simulation.timeline.after(5000, () => this.#spared.delete(name));
    }
    if (noteOn(before, 'draining') || !reason || !noteOn(node, 'openedAt') || !this.#isSound(name)) return;
    this.simulation.count('drains');
    this.#require(
      voluntary.includes(reason),
      'no budget is broken',
      `${name} is sound, and drains as ${reason}`,
    );

    const { budget } = scenario.terms;
    const cap = typeof budget === 'number' ? budget : Math.ceil((parseInt(budget) * most) / 100);
    const draining = opened.filter((it) => noteOn(it, 'draining') && this.#isSound(it.metadata.name));
    this.#require(
      draining.length <= cap,
      'no budget is broken',
      `${draining.length} nodes of ${pool} drain, and ${cap} may`,
    );

    const booting = store.list('NodeClaim').find(({ metadata, spec, status }) => {
      if (!spec.replaces?.includes(name) || metadata.deletionTimestamp || status.failure) return false;
      const machine = cloud.machines.find(({ claim }) => claim === metadata.name);
      return spec.reason === reason && !noteOn(store.get('Node', machine?.node), 'openedAt');
    });
    // A replacement that a commit or a scale-down has made needless is not waited for.
    this.#require(
      !booting || this.#hasRoomBeside(name),
      'no drain starts before its replacement is open',
      `${name} drains while ${booting?.metadata.name} boots`,
    );
  }

  /** Whether the other nodes in service have the CPU for its pods. */
  #hasRoomBeside(name) {
    const { store } = this.simulation;
    const pods = store.list('Pod').filter((pod) => isWorkload(pod) && !pod.metadata.deletionTimestamp);
    const usedOn = (node) =>
      sum(
        pods.map(({ spec }) =>
          spec.nodeName === node ? millicores(spec.containers[0].resources.requests) : 0,
        ),
      );
    const free = store
      .list('Node')
      .filter(({ spec }) => !spec.taints.some(({ effect }) => effect === 'NoSchedule'))
      .map(({ metadata, status }) => millicores(status.allocatable) - usedOn(metadata.name));
    return usedOn(name) <= sum(free);
  }

  #afterClaimEnded(claim) {
    const left = this.simulation.cloud.live.find((machine) => machine.claim === claim);
    this.#require(!left, 'no machine leaks', `${claim} is gone, and ${left?.node} runs on`);
  }

  afterLaunch(machine) {
    const { cloud, store, scenario } = this.simulation;
    this.simulation.count('launches');
    const twin = cloud.machines.find((other) => other !== machine && other.claim === machine.claim);
    this.#require(
      !twin,
      'one machine for each claim',
      `${machine.claim} has ${twin?.node} and ${machine.node}`,
    );
    this.#require(store.get('NodeClaim', machine.claim), 'no machine leaks', `${machine.node} has no claim`);

    const { limits, maxSurge } = scenario.terms;
    const own = cloud.live.filter(({ request }) => request.labels[labels.pool] === 'limited');
    if (!own.includes(machine)) return;
    const isReplaced = ({ claim, node, isDoomed }) => {
      const { metadata, spec } = store.get('NodeClaim', claim) ?? {};
      return isDoomed || metadata?.deletionTimestamp || spec?.replaces?.length || this.#drained.has(node);
    };
    const sizeOf = ({ offering }) => (limits.nodes ? 1 : cpuOf(offering));
    const sizes = own.map(sizeOf).sort((a, b) => b - a);
    const surge = own.some(isReplaced) ? sizes.slice(0, maxSurge) : [];
    this.#require(
      sum(sizes) - sum(surge) <= (limits.nodes ?? limits.cpu),
      'limits are exceeded only by surge',
      `${own.map((it) => `${it.node} (${it.offering.instanceType})`).join(', ')} run under ${JSON.stringify(limits)} and a surge of ${maxSurge}`,
    );
  }

  beforeTermination({ node }) {
    const { store } = this.simulation;
    const isServing = (pod) =>
      pod.spec.nodeName === node && isWorkload(pod) && !pod.metadata.deletionTimestamp && holds(pod, 'Ready');
    const pod = this.#isSound(node) && store.list('Pod').find(isServing);
    this.#require(!pod, 'no PodDisruptionBudget is broken', `${node} is ended under ${pod?.metadata?.name}`);
  }

  /** What keeps the cluster from being as the last commit and the workloads ask, if anything. */
  unsettled() {
    const { store, cloud, scenario } = this.simulation;
    const [template, ...pools] = scenario.manifests();
    const nodes = store.list('Node').filter(poolOf);
    const first = (items, complaint) => items.map(complaint).find(Boolean);
    const machineComplaint = ({ node: name, claim, request, offering, state }) => {
      const node = store.get('Node', name);
      const { disks, userData } = request.template;
      const zones = request.labels[labels.pool] === 'limited' && scenario.committed.zones;
      if (state !== 'running') return `${name} is ${state}`;
      if (store.get('NodeClaim', claim)?.status.nodeName !== name) return `${name} has no claim`;
      if (!node || node.spec.taints.length > 0 || !holds(node, 'Ready')) return `${name} is not in service`;
      const isCurrent =
        disks[0].size === template.spec.disks[0].size &&
        userData === '' &&
        request.labels.team === scenario.committed.team &&
        (!zones || zones.includes(offering.zone));
      return !isCurrent && `${name} is outdated`;
    };
    return (
      first(cloud.live, machineComplaint) ||
      (nodes.length !== cloud.live.length && 'a Node has no machine') ||
      (store.list('NodeClaim').length !== cloud.live.length && 'a claim has no machine') ||
      first(store.list('Pod'), (pod) => !holds(pod, 'Ready') && `${pod.metadata.name} is not Ready`) ||
      (store.list('NodePool').length !== pools.length && 'a pool is missing, or stays') ||
      first(store.list('NodePool'), (pool) => {
        const { conditions = [] } = pool.status;
        const isDone = holds(pool, 'Ready') && holds(pool, 'RolledOut');
        return !isDone && `${pool.metadata.name}: ${conditions.map(({ message }) => message).join('; ')}`;
      })
    );
  }
}
