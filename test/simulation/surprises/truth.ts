// What each offering's nodes are really like, and so which workloads could run. None of this is the planner's code.
import { amountOf, labels } from '../../../crds/index.js';
import { Differences } from '../../support/world/differences.js';
import { noteOn, ownerOf } from '../objects.js';
import { gpu, type Needs, type Quirk } from './kinds.js';

export const firstApp = 'victim';

const has = (all, some = {}) => Object.entries(some).every(([key, value]) => all[key] === value);
const admits = (all, { selects, avoids = {} }: Needs) =>
  has(all, selects) && Object.entries(avoids).every(([key, value]) => all[key] !== value);
const amountIn = (amounts, resource) => amountOf(resource, amounts?.[resource] ?? 0);

const labelsOf = (pool, instanceType, zone) => ({
  [labels.pool]: pool,
  [labels.instanceType]: instanceType,
  [labels.zone]: zone,
});

/** A machine also keeps a little memory free, and has a disk that no workload here comes near to filling. */
const plannedRoom = ({ capacity, overhead }, resource) =>
  resource === 'ephemeral-storage'
    ? amountOf(resource, '10Gi')
    : amountIn(capacity, resource) - amountIn(overhead, resource) - amountIn({ memory: '100Mi' }, resource);

export class Truth {
  /** Whether new machines still get the surprises. A machine keeps what it got. */
  lasts = true;

  /** Each surprise has a `scope`, which is the labels of the nodes that it befalls. */
  constructor(
    private simulation,
    private surprises,
    pools,
  ) {
    /** Each type in each zone of each pool. */
    this.places = pools.flatMap((pool) =>
      simulation.catalog.instanceTypes.flatMap((type) =>
        [...new Set(type.offerings.map(({ zone }) => zone))].map((zone) => ({
          type,
          labels: labelsOf(pool, type.name, zone),
        })),
      ),
    );
    this.daemons = Object.assign({}, ...surprises.map(({ daemons }) => daemons));
    this.declared = Object.assign({}, ...surprises.map(({ declared }) => declared));
  }

  /** Makes the machines of the simulation so. */
  install() {
    const { store, cloud, actors, scheduler } = this.simulation;
    const quirksOf = (node) => cloud.machineOf(node)?.quirks ?? [];
    const differences = this.surprises.map((_, index) =>
      Object.assign(new Differences(store, cloud.kubelets), { of: ({ node }) => quirksOf(node)[index] }),
    );
    actors.splice(
      actors.indexOf(cloud.kubelets),
      1,
      { act: () => this.#stamp() },
      cloud.kubelets,
      ...differences,
    );
    const enlargeAgents = () => {
      for (const pod of store.list('Pod').filter((it) => ownerOf(it).name === 'agent')) {
        const { agentCpu } = quirksOf(pod.spec.nodeName).find((it) => it.agentCpu) ?? {};
        const containers = [{ name: 'main', resources: { requests: { cpu: agentCpu } } }];
        if (agentCpu) store.patch(pod, { spec: { containers } });
      }
    };
    actors.splice(actors.indexOf(scheduler), 0, { act: enlargeAgents });
    actors.push({ act: () => this.#dropNominations() });
    scheduler.refuses = (pod, node) =>
      pod.labels.app === firstApp && quirksOf(node.name).some((it) => it.repels);
  }

  /** Whether some offering would serve the app, by its plan as well as in truth. Nobody would try any other. */
  canServe(app) {
    return this.#planned(app).some((place) => this.#serves(place, app));
  }

  /** Whether each offering that should serve the app does, and there is one. */
  spares(app) {
    const planned = this.#planned(app);
    return planned.length > 0 && planned.every((place) => this.#serves(place, app));
  }

  #planned(app) {
    const known = { ...this.declared, ...(this.lasts && app.evident) };
    return this.places.filter((place) => this.#fits(place, [{ labels: known }], app));
  }

  #serves(place, app) {
    return this.#fits(place, this.#quirksAt(place.labels), app);
  }

  #quirksAt(where): Quirk[] {
    const hasGpus = where[labels.instanceType].startsWith('gpu.');
    return this.surprises.map(({ scope, quirk, otherwise = {} }) =>
      this.lasts && has(where, scope) && (hasGpus || !quirk.reports?.[gpu]) ? quirk : otherwise,
    );
  }

  #fits(place, quirks: Quirk[], app) {
    const all = Object.assign({}, place.labels, ...quirks.map((it) => it.labels));
    const isBarred = ({ fault, isIncomplete, repels, taints = [] }: Quirk) =>
      fault ||
      isIncomplete ||
      (repels && app.name === firstApp) ||
      taints.some(({ key }) => !app.tolerates?.includes(key));
    if (quirks.some(isBarred) || !admits(all, app)) return false;
    const agentCpu = quirks.find((it) => it.agentCpu)?.agentCpu;
    const residents = [
      ...Object.entries<Needs>(this.daemons)
        .filter(([, daemon]) => admits(all, daemon))
        .map(([name, { requests }]) => (name === 'agent' && agentCpu ? { cpu: agentCpu } : requests)),
      ...quirks.map(({ staticPod }) => staticPod),
    ];
    return Object.keys(app.requests).every((resource) => {
      let room = plannedRoom(place.type, resource);
      for (const { reports: { [resource]: report } = {} } of quirks)
        if (report) room = typeof report === 'string' ? amountOf(resource, report) : report(room);
      return [app.requests, ...residents].reduce((left, it) => left - amountIn(it, resource), room) >= 0;
    });
  }

  /** As kube-scheduler does for a pod that it has refused, when preemption would not help. */
  #dropNominations() {
    const { store } = this.simulation;
    for (const pod of store.list('Pod'))
      if (!pod.spec.nodeName && noteOn(store.get('Node', pod.status?.nominatedNodeName), 'openedAt'))
        store.patch(pod, { status: { nominatedNodeName: null } });
  }

  #stamp() {
    const { simulation } = this;
    for (const machine of simulation.cloud.live.filter(({ quirks }) => !quirks)) {
      const { node, pool, offering } = machine;
      machine.quirks = this.#quirksAt(labelsOf(pool, offering.instanceType, offering.zone));
      const fault = machine.quirks.find((it) => it.fault)?.fault;
      if (fault) simulation.cloud.kubelets.setFault(node, (machine.fault = fault));
      const names = this.surprises
        .filter(({ quirk }) => machine.quirks.includes(quirk))
        .map(({ kind }) => kind);
      simulation.tell(
        `${node} is a ${offering.instanceType} of ${pool} in ${offering.zone}, with ${names.join(' and ') || 'no surprise'}`,
      );
      if (names.length > 0) simulation.count('machines that differ');
    }
  }
}
