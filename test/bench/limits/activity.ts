// What the kubelets, the scheduler and the users of a large cluster do, as writes to the stand-in.
import { randomUUID } from 'node:crypto';
import { annotations, NodeClaim } from '../../../dist/crds/index.js';
import { LocalMachine } from '../../../dist/operator/cloud/local/index.js';
import { CSINode, Node, Pod } from '../../../dist/operator/sdk/index.js';
import { collectionOf, timestamp } from './api-server.js';

const [nodes, pods, claims] = [Node, Pod, NodeClaim].map(collectionOf);
const reportPeriodMs = 5 * 60_000;
const bootMs = 15_000;

/** Calls `act` with a count, so many times a second. Returns a function that ends it. */
function every(perSecond, act) {
  const start = performance.now();
  let count = 0;
  const timer = setInterval(() => {
    while (count < ((performance.now() - start) / 1000) * perSecond) act(count++);
  }, 50);
  return () => clearInterval(timer);
}

function renewed(model, metadata, rest) {
  const now = timestamp();
  const copy = JSON.parse(JSON.stringify(model).replace(/\d{4}-\d\d-\d\dT[\d:]{8}Z/g, now));
  return { ...copy, metadata: { ...copy.metadata, uid: randomUUID(), ...metadata }, ...rest };
}

export class Activity {
  /** For each pod that needed a node, the milliseconds until a claim named it. */
  waits = [];
  #server;
  #nodes = [];
  #apps = [];
  #daemons = new Map();
  #csiNode;
  /** By namespace/name. */
  #refused = new Map();

  /** It learns of the objects as they are put into the server. */
  constructor(server) {
    this.#server = server;
    server.on(nodes, (node, type) =>
      type === 'ADDED' ? this.#nodes.push(node.metadata.name) : this.#bindTo(node),
    );
    server.once(collectionOf(CSINode), (csiNode) => (this.#csiNode = csiNode));
    server.on(pods, (pod, type) => {
      const [{ kind, name }] = pod.metadata.ownerReferences;
      if (kind === 'DaemonSet') this.#daemons.set(name, pod);
      else if (type === 'ADDED' && pod.spec.nodeName) this.#apps.push(pod.metadata.name);
    });
  }

  get unbound() {
    return this.#refused.size;
  }

  /** Each kubelet reports its unchanged status every five minutes. */
  report() {
    return every(this.#nodes.length / (reportPeriodMs / 1000), (count) => {
      const node = this.#server.get(nodes, { name: this.#nodes[count % this.#nodes.length] });
      for (const condition of node.status.conditions) condition.lastHeartbeatTime = timestamp();
      this.#server.put(nodes, node);
    });
  }

  /** A pod goes, and its successor is created, is bound to the same node, and runs. */
  replacePods(perSecond) {
    return every(perSecond, (count) => {
      const old = this.#app(count);
      const next = renewed(old, { name: `${old.metadata.name}-${count}` });
      this.#server.remove(pods, old);
      this.#server.put(pods, {
        ...next,
        spec: { ...next.spec, nodeName: undefined },
        status: { phase: 'Pending' },
      });
      this.#server.put(pods, { ...next, status: { phase: 'Pending' } });
      this.#server.put(pods, next);
      this.#apps[this.#indexOf(count)] = next.metadata.name;
    });
  }

  /** Each new pod needs a node of its own. Machines then boot, and the pod is bound once its node opens. */
  addPods(perSecond) {
    this.#server.on(claims, (claim, type) => type === 'ADDED' && this.#noteClaim(claim));
    this.#server.on(collectionOf(LocalMachine), (machine, type) => {
      if (type === 'ADDED') setTimeout(() => this.#boot(machine), bootMs).unref();
    });
    return every(perSecond, (count) => {
      const model = this.#app(count);
      const name = `large-${count}`;
      const ownerReferences = [{ ...model.metadata.ownerReferences[0], name, uid: randomUUID() }];
      const running = renewed(model, { name, ownerReferences, labels: { app: name } });
      running.spec.containers[0].resources.requests.cpu = '15';
      delete running.spec.nodeName;
      delete running.spec.topologySpreadConstraints;
      const refusal = {
        type: 'PodScheduled',
        status: 'False',
        reason: 'Unschedulable',
        lastTransitionTime: timestamp(),
      };
      this.#refused.set(`default/${name}`, { running, at: performance.now() });
      this.#server.put(pods, { ...running, status: { phase: 'Pending', conditions: [refusal] } });
    });
  }

  #indexOf(count) {
    return ((count * 7919) % 1000) * Math.floor(this.#apps.length / 1000);
  }

  #app(count) {
    return this.#server.get(pods, { name: this.#apps[this.#indexOf(count)], namespace: 'default' });
  }

  #noteClaim({ spec }) {
    for (const refused of spec.pods.flatMap((name) => this.#refused.get(name) ?? [])) {
      if (!refused.isClaimed) this.waits.push(performance.now() - refused.at);
      refused.isClaimed = true;
    }
  }

  #boot({ metadata: { name }, spec }) {
    const model = this.#server.get(nodes, { name: this.#nodes[0] });
    const labels = {
      ...spec.labels,
      'kubernetes.io/hostname': name,
      'topology.ebs.csi.aws.com/zone': spec.offering.zone,
    };
    const providerID = `local:///${spec.offering.zone}/${name}`;
    const metadata = { name, labels, annotations: undefined, finalizers: undefined };
    this.#server.put(nodes, renewed(model, metadata, { spec: { providerID, taints: spec.taints } }));
    this.#server.put(collectionOf(CSINode), renewed(this.#csiNode, { name }));
    for (const [owner, pod] of [...this.#daemons])
      this.#server.put(
        pods,
        renewed(pod, { name: `${owner}-${name}` }, { spec: { ...pod.spec, nodeName: name } }),
      );
  }

  #bindTo({ metadata }) {
    if (!metadata.annotations?.[annotations.openedAt]) return;
    for (const [name, { running }] of this.#refused) {
      if (this.#server.get(pods, running.metadata).status.nominatedNodeName !== metadata.name) continue;
      this.#refused.delete(name);
      this.#server.put(
        pods,
        renewed(running, running.metadata, { spec: { ...running.spec, nodeName: metadata.name } }),
      );
    }
  }
}
