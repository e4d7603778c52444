// The tests' own scheduler. The replay's uses the planner's filters, and so could never expose a fault in them.
// This one knows resources, node selectors, taints, hard spreads, anti-affinity, nominations and pod groups, and
// prefers emptier nodes.
import { feasible, hasProblem, stateOfNodes } from '../../../operator/planner/index.js';
import { barringTaint, matches, matchesAny, tolerates } from '../../../operator/snapshot/selectors.js';
import { timestamp } from './store.js';
import { binding, shortName } from './workloads.js';

export class Scheduler {
  /** A rule that the planner knows nothing of. Gets a PodRecord and a NodeRecord. */
  refuses = () => false;

  constructor(private store) {}

  act() {
    const { store } = this;
    const waiting = [...store.cluster.pods.unbound()].filter((pod) => !pod.gated);
    for (const pod of waiting.sort((a, b) => Number(!a.nominatedNode) - Number(!b.nominatedNode))) {
      const object = store.get('Pod', shortName(pod));
      const [best] = this.#feasible(pod).sort((a, b) => this.#score(pod, b) - this.#score(pod, a));
      if (best && this.#hasRoomForGroup(pod)) {
        store.patch(object, binding(best.name, store.now));
      } else if (pod.refusedSince === undefined) {
        const refusal = { type: 'PodScheduled', status: 'False', reason: 'Unschedulable' };
        const conditions = [{ ...refusal, lastTransitionTime: timestamp(store.now) }];
        store.patch(object, { status: { phase: 'Pending', conditions } });
      }
    }
  }

  /** It takes a group's pods to be alike, and counts by CPU how many more the nodes of one domain hold. */
  #hasRoomForGroup(pod) {
    const { podGroups, pods } = this.store.cluster;
    const { minimum = 1, topologyKeys = [] } = podGroups.get(pod.group?.key) ?? {};
    if (minimum === 1) return true;
    const bound = [...pods.inGroup(pod.group.key)].filter(({ node }) => node).length;
    const rooms = new Map();
    for (const { name, labels, allocatable } of this.#feasible(pod)) {
      const domain = topologyKeys.map((key) => labels[key]).join();
      const room = Math.floor((allocatable.cpu - (pods.load(name).requests.cpu ?? 0)) / pod.requests.cpu);
      rooms.set(domain, (rooms.get(domain) ?? 0) + room);
    }
    return bound + Math.max(...rooms.values()) >= minimum;
  }

  #isBesideGroup({ group }, { labels }) {
    const { podGroups, pods, nodes } = this.store.cluster;
    return (podGroups.get(group?.key)?.topologyKeys ?? []).every((key) =>
      [...pods.inGroup(group.key)].every(
        (it) => !it.node || it.terminating || nodes.get(it.node)?.labels[key] === labels[key],
      ),
    );
  }

  #feasible(pod) {
    const { nodes, pods } = this.store.cluster;
    const { nodeTerms, tolerations, spreads, antiAffinity } = pod.constraints;
    const eligible = [...nodes.values()].filter(({ labels, name }) => matchesAny(nodeTerms, labels, name));
    const census = ({ topologyKey, selector }) => {
      const counts = new Map();
      for (const { name, labels } of eligible) {
        const here = [...pods.on(name)].filter((it) => !it.terminating && matches(selector, it.labels));
        counts.set(labels[topologyKey], (counts.get(labels[topologyKey]) ?? 0) + here.length);
      }
      return { least: Math.min(...counts.values()), at: (node) => counts.get(node.labels[topologyKey]) };
    };
    const rules = [
      ...spreads.map((spread) => ({ ...census(spread), skew: spread.maxSkew })),
      ...antiAffinity.map((term) => ({ ...census(term), least: 0, skew: 1 })),
    ];
    const hasRoom = ({ name, allocatable }) =>
      Object.entries(pod.requests).every(
        ([resource, amount]) =>
          amount + (pods.load(name).requests[resource] ?? 0) <= (allocatable[resource] ?? 0),
      );
    return eligible.filter(
      (node) =>
        hasRoom(node) &&
        !barringTaint(node.taints, tolerations) &&
        rules.every(({ at, least, skew }) => at(node) + 1 - least <= skew) &&
        this.#hasDevices(pod, node) &&
        this.#isBesideGroup(pod, node) &&
        !this.refuses(pod, node),
    );
  }

  /** Only these come from the planner's filters. The differential test holds them to the real scheduler. */
  #hasDevices(pod, { name }) {
    if (!pod.deviceClaims) return true;
    const state = stateOfNodes(this.store.cluster);
    return (
      !hasProblem(state.podInfos.of(pod)) && feasible(state, state.podInfos.of(pod), state.nodeInfo(name))
    );
  }

  #score(pod, { name, taints, allocatable }) {
    const repels = taints.some((taint) => !tolerates(pod.constraints.tolerations, taint));
    const used = (this.store.cluster.pods.load(name).requests.cpu + pod.requests.cpu) / allocatable.cpu;
    return 10 * Number(name === pod.nominatedNode) - 3 * Number(repels) - used;
  }
}
