// Limits are exceeded only by surge.
import { cpuOf } from '../catalog.js';
import { sum } from '../objects.js';
import { isDeletedByHand } from './soundness.js';

export class Limits {
  /** By claim: how far back the operator's view may have been when it wrote that. */
  #horizons = new Map();

  constructor(
    private simulation,
    private specs,
  ) {}

  changed({ type, object: { kind, metadata } }) {
    if (kind === 'NodeClaim' && type === 'ADDED')
      this.#horizons.set(metadata.name, this.simulation.faults.horizon);
  }

  launched({ pool, claim }) {
    const { live } = this.simulation.cloud;
    this.#check(
      pool,
      live.filter((it) => it.pool === pool),
      claim,
    );
    if (this.simulation.scenario.terms.policy) this.#check('default', live, claim);
  }

  /** `name` is that of the pool, or of the policy. */
  #check(name, own, claim) {
    const { simulation } = this;
    const { store, scenario } = simulation;
    const isReplaced = (machine) => {
      const { metadata, spec } = store.get('NodeClaim', machine.claim) ?? {};
      const isGoing = machine.mishaps.length > 0 || machine.drainedAt || isDeletedByHand(simulation, machine);
      return isGoing || metadata?.deletionTimestamp || spec?.replaces?.length;
    };
    // A pool whose limit was lowered still replaces its nodes, at the size that it has.
    const isReplacement = store.get('NodeClaim', claim)?.spec.replaces?.length;
    const all = this.specs
      .since(isReplacement ? 0 : this.#horizons.get(claim), name)
      .map((it) => it.limits ?? {});
    const limit = Math.max(
      ...all.map(({ nodes, cpu, hourlyCost }) => Number(nodes ?? cpu ?? hourlyCost ?? Infinity)),
    );
    const { maxSurge, policy } = scenario.terms;
    const paid = 1 + parseFloat(policy?.prices[0]?.adjust ?? 0) / 100;
    const sizeOf = ({ offering }) =>
      all[0].nodes ? 1 : all[0].cpu ? cpuOf(offering) : offering.price * paid;
    const sizes = own.map(sizeOf).sort((a, b) => b - a);
    const surge = own.some(isReplaced) ? sizes.slice(0, maxSurge) : [];
    if (all[0].hourlyCost) simulation.count('launches under a limit in dollars');
    simulation.require(
      sum(sizes) - sum(surge) <= limit + 1e-9,
      'limits are exceeded only by surge',
      `${own.map((it) => `${it.node} (${it.offering.instanceType})`).join(', ')} run under ${JSON.stringify(all.at(-1))} and a surge of ${maxSurge}`,
    );
  }
}
