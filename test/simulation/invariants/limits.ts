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
    const { simulation } = this;
    const { cloud, store, scenario } = simulation;
    const own = cloud.live.filter((it) => it.pool === pool);
    const isReplaced = (machine) => {
      const { metadata, spec } = store.get('NodeClaim', machine.claim) ?? {};
      const isGoing = machine.mishaps.length > 0 || machine.drainedAt || isDeletedByHand(simulation, machine);
      return isGoing || metadata?.deletionTimestamp || spec?.replaces?.length;
    };
    // A pool whose limit was lowered still replaces its nodes, at the size that it has.
    const isReplacement = store.get('NodeClaim', claim)?.spec.replaces?.length;
    const all = this.specs
      .since(isReplacement ? 0 : this.#horizons.get(claim), pool)
      .map((it) => it.limits ?? {});
    const limit = Math.max(...all.map(({ nodes, cpu }) => Number(nodes ?? cpu ?? Infinity)));
    const sizes = own.map(({ offering }) => (all[0].nodes ? 1 : cpuOf(offering))).sort((a, b) => b - a);
    const { maxSurge } = scenario.terms;
    const surge = own.some(isReplaced) ? sizes.slice(0, maxSurge) : [];
    simulation.require(
      sum(sizes) - sum(surge) <= limit,
      'limits are exceeded only by surge',
      `${own.map((it) => `${it.node} (${it.offering.instanceType})`).join(', ')} run under ${JSON.stringify(all.at(-1))} and a surge of ${maxSurge}`,
    );
  }
}
