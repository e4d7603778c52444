/** Each spec that a pool, or the policy under the name `default`, has had in the cluster. The operator may act on one that has just been replaced. */
export class Specs {
  #all = [];

  constructor(private simulation) {}

  changed({ before, object: { kind, metadata, spec } }) {
    if (!['NodePool', 'ClusterPolicy'].includes(kind) || before?.metadata.generation === metadata.generation)
      return;
    this.#all.push({ pool: metadata.name, spec, at: this.simulation.timeline.now });
  }

  /** With the one that was in force at that time. */
  since(time, pool) {
    const own = this.#all.filter((it) => it.pool === pool);
    return own.filter((_, index) => !(own[index + 1]?.at < time)).map(({ spec }) => spec);
  }
}
