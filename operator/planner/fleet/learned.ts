// What the nodes of each revision have turned out to have, beyond their blueprint. Each pass works it out afresh from
// the nodes that run and from the last pass's record, so a snapshot teaches `plan` what the cluster teaches the operator.
import type { Fact, Memory } from '../../../crds/index.js';
import { groupBy } from '../../snapshot/collections.js';
import type { Revision } from '../../snapshot/pool.js';
import { differencesOf, type Surroundings } from './differences.js';
import { factsOf, idOf, type Sample } from './facts.js';
import type { ManagedNode } from './nodes.js';
import { poolRevisionId, type Pool } from './pools.js';
import { revisionOf } from './roles.js';
import { canTeach, newestFirst, predecessorOf, settlesAt } from './samples.js';

/** These keep a pass quick in a large pool. The newest nodes are the most like the next. */
const mostAlike = 3;
const mostSamples = 48;

const noFacts: readonly Fact[] = [];

/** A new revision may well be the cure for these, and they could keep it from ever being tried. */
const staysBehind = ({ kind }: Fact): boolean => kind === 'Taint' || kind === 'MissingFeature';

export class LearnedFacts {
  /** What the next pass must be told. */
  readonly stored: Memory['learned'] = {};
  /** When a young node will have settled, and so may speak against a fact. */
  readonly reviewAt: number = Infinity;
  readonly #facts = new Map<string, readonly Fact[]>();

  constructor(
    around: Surroundings,
    now: number,
    pools: Iterable<Pool>,
    nodesOf: (pool: Pool) => readonly ManagedNode[],
  ) {
    for (const pool of pools) {
      const nodes = nodesOf(pool).filter(canTeach);
      const byRevision = groupBy(nodes, (managed) => revisionOf(managed, pool));
      const samplesOf = (revision: Revision | undefined): Sample[] =>
        sampled(byRevision.get(revision) ?? []).map((managed) => sampleOf(around, pool, managed, now));
      const learn = (revision: Revision, carried: readonly Fact[] = []): readonly Fact[] => {
        const id = poolRevisionId(revision);
        const samples = samplesOf(revision);
        const stored = around.cluster.memory.learned[id];
        const facts = factsOf(samples, sinceRetry(stored ?? carried, pool), now);
        this.#facts.set(id, facts);
        // An empty entry says that the revision's own nodes have spoken, so that nothing is carried into it again.
        if ((stored || samples.length > 0) && facts.length + carried.length > 0) this.stored[id] = facts;
        return facts;
      };
      const predecessor = predecessorOf(pool);
      const before = predecessor ? learn(predecessor) : factsOf(samplesOf(undefined), [], now);
      const carried = before.flatMap((fact) => (staysBehind(fact) ? [] : { ...fact, isCarried: true }));
      const facts = pool.target ? learn(pool.target, carried) : noFacts;
      if (before.length + facts.length > 0)
        for (const at of nodes.map(settlesAt)) if (at > now) this.reviewAt = Math.min(this.reviewAt, at);
    }
  }

  of(revision: Revision): readonly Fact[] {
    return this.#facts.get(poolRevisionId(revision)) ?? noFacts;
  }
}

/** `rollout retry` forgets what older nodes taught. Those that still run teach it again. */
const sinceRetry = (facts: readonly Fact[], { retryAt }: Pool): readonly Fact[] =>
  facts.filter(({ witnesses }) => witnesses.some(({ at }) => at >= retryAt));

function sampled(nodes: readonly ManagedNode[]): ManagedNode[] {
  const alike = groupBy(nodes.toSorted(newestFirst), ({ offering, phase }) =>
    [offering.instanceType, offering.zone, phase].join(),
  );
  return [...alike.values()]
    .flatMap((some) => some.slice(0, mostAlike))
    .sort(newestFirst)
    .slice(0, mostSamples);
}

function sampleOf(around: Surroundings, pool: Pool, managed: ManagedNode, now: number): Sample {
  const { name, offering, createdAt, phase } = managed;
  const differences = differencesOf(around, pool, managed).filter(
    ({ kind }) => kind !== 'Label' || phase === 'open',
  );
  return {
    ...{ node: name, instanceType: offering.instanceType, zone: offering.zone, at: createdAt },
    differences: new Map(differences.map((difference) => [idOf(difference), difference])),
    isSettled: managed.type !== undefined && settlesAt(managed) <= now,
  };
}
