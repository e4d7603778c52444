// The promises, judged after each change from the objects alone. It knows the public names and none of the product's logic.
// It takes limits and budgets as whole numbers of nodes, and one pod to fill a node.
import type { Change } from './journal.js';

const [poolLabel, drainingNote] = ['poolwright.dev/pool', 'poolwright.dev/draining'];

const nameOf = (object) => object.metadata.name;
const isDeleted = (object) => object.metadata.deletionTimestamp !== undefined;
const isReady = ({ status }) => status?.conditions?.some((it) => it.type === 'Ready' && it.status === 'True');
export const isServing = (pod) => Boolean(pod && !isDeleted(pod) && isReady(pod));
export const poolOf = (object) => (object.spec.labels ?? object.metadata.labels)?.[poolLabel];
const isLeaving = (node) => isDeleted(node) || node.metadata.annotations?.[drainingNote] !== undefined;
export const isOpen = (node) =>
  Boolean(node && isReady(node) && !isLeaving(node) && !node.spec.unschedulable) &&
  !node.spec.taints?.some(({ key }) => key === 'poolwright.dev/unregistered');

/** One moment. A machine and its Node have one name. */
class Moment {
  readonly #kinds = new Map<string, Map<string, object>>();
  /** Each claim's first machine, for all time. */
  readonly launched = new Map<string, string>();

  apply({ kind, before, after }: Change) {
    if (!this.#kinds.has(kind)) this.#kinds.set(kind, new Map());
    if (after) this.#kinds.get(kind)!.set(nameOf(after), after);
    else this.#kinds.get(kind)!.delete(nameOf(before));
  }
  all = (kind) => [...(this.#kinds.get(kind)?.values() ?? [])];
  get = (kind, name) => this.#kinds.get(kind)?.get(name);
  machineOf = (claim) => this.all('LocalMachine').find(({ spec }) => spec.claim === nameOf(claim));
  nodeOf = (claim) => this.get('Node', this.machineOf(claim)?.metadata.name);
  podsOn = (name) => this.all('Pod').filter((pod) => pod.spec.nodeName === name && !isDeleted(pod));
  replacementsOf = (name) =>
    this.all('NodeClaim').filter((claim) => !isDeleted(claim) && claim.spec.replaces?.includes(name));
}

/** Each yields what is wrong in the moment that the change has led to. */
const invariants = {
  *oneMachineForEachClaim(now: Moment, { kind, after }: Change) {
    if (kind === 'LocalMachine' && after) {
      const first = now.launched.get(after.spec.claim) ?? nameOf(after);
      now.launched.set(after.spec.claim, first);
      if (first !== nameOf(after)) yield `${after.spec.claim} has had ${first} and ${nameOf(after)}`;
    }
    const ids = now.all('NodeClaim').flatMap(({ status }) => status?.providerID ?? []);
    if (new Set(ids).size < ids.length) yield 'two claims hold one machine';
  },

  *noLeakedMachine(now: Moment) {
    for (const machine of now.all('LocalMachine'))
      if (poolOf(machine) && !now.get('NodeClaim', machine.spec.claim))
        yield `${nameOf(machine)} runs without a claim`;
  },

  *limitsExceededOnlyBySurge(now: Moment) {
    for (const { metadata, spec } of now.all('NodePool')) {
      // A claim whose machine has ended is only waiting to be removed.
      const claims = now
        .all('NodeClaim')
        .filter((claim) => claim.spec.pool === metadata.name)
        .filter((claim) => now.machineOf(claim) || !isDeleted(claim));
      const replacing = claims.filter((claim) =>
        claim.spec.replaces?.some((name) => now.get('LocalMachine', name)),
      );
      const surge = Math.min(replacing.length, spec.rollout.maxSurge);
      if (claims.length > spec.limits.nodes + surge)
        yield `${metadata.name} has ${claims.length} claims, with a limit of ${spec.limits.nodes} and a surge of ${surge}`;
    }
  },

  *budgetKept(now: Moment) {
    for (const { metadata, spec } of now.all('NodePool')) {
      const disrupted = now
        .all('Node')
        .filter((node) => poolOf(node) === metadata.name)
        .filter((node) => isLeaving(node) || now.replacementsOf(nameOf(node)).length > 0);
      if (disrupted.length > spec.disruption.budgets[0].nodes)
        yield `${metadata.name} disrupts ${disrupted.map(nameOf).join(', ')} at once`;
    }
  },

  *podBudgetKept(now: Moment, { kind, before, after }: Change) {
    if (kind === 'LocalMachine' && !after && now.podsOn(nameOf(before)).length > 0)
      yield `${nameOf(before)} ended under its pods`;
    if (kind !== 'Pod' || !isServing(before) || isServing(after)) return;
    const { app } = before.metadata.labels;
    const left = now.all('Pod').filter((pod) => pod.metadata.labels.app === app && isServing(pod)).length;
    if (left < now.get('PodDisruptionBudget', app)?.spec.minAvailable)
      yield `${nameOf(before)} went, which left ${left} of ${app}`;
  },

  *noForeignNodeTouched(_now: Moment, { kind, before, after }: Change) {
    if ((kind !== 'Node' && kind !== 'LocalMachine') || !before || poolOf(before)) return;
    if (!after || isDeleted(after)) yield `${kind} ${nameOf(before)} was deleted`;
    else if (after.metadata.managedFields?.some(({ manager }) => manager.startsWith('poolwright')))
      yield `${kind} ${nameOf(before)} was written to`;
  },

  *noDrainBeforeReplacementOpens(now: Moment, { kind, before, after }: Change) {
    if (kind !== 'Node' || !before || isLeaving(before) || (after && !isLeaving(after))) return;
    const name = nameOf(before);
    const replacements = now.replacementsOf(name);
    for (const claim of replacements)
      if (!isOpen(now.nodeOf(claim))) yield `${name} drains before ${nameOf(claim)} is open`;
    const hasRoom = (node) =>
      poolOf(node) === poolOf(before) && isOpen(node) && now.podsOn(nameOf(node)).length === 0;
    if (replacements.length === 0 && now.podsOn(name).length > 0 && !now.all('Node').some(hasRoom))
      yield `${name} drains with no replacement`;
  },
};

export type Invariant = keyof typeof invariants;

export class Judge {
  readonly #now = new Moment();
  changes = 0;

  /** What these changes broke, each fault once. They must follow on from those of the last call. */
  review(changes: readonly Change[], waived: readonly Invariant[] = []) {
    const faults = new Map<string, number>();
    for (const change of changes) {
      this.changes++;
      this.#now.apply(change);
      for (const [name, check] of Object.entries(invariants))
        for (const fault of waived.includes(name as Invariant) ? [] : check(this.#now, change))
          if (!faults.has(`${name}: ${fault}`)) faults.set(`${name}: ${fault}`, change.revision);
    }
    return [...faults].map(([fault, revision]) => `${fault} (revision ${revision})`);
  }
}
