// A workload whose pods never run draws three rounds of machines, and then one after each pause.
import { ownerOf } from '../objects.js';

const promise = 'waste is bounded';
const freeRounds = 3;
const firstPauseMs = 5 * 60_000;
const longestPauseMs = 4 * 60 * 60_000;
/** Slow calls spread the claims of one pass, so that each may be this much later than the last. */
const spreadMs = 10_000;

/** The claims of one pass follow each other closely, and name no pod twice. */
function roundsOf(claims) {
  const rounds = [];
  for (const { at, pods } of claims) {
    const last = rounds.at(-1);
    if (last && at - last.until <= spreadMs && !pods.some((pod) => last.pods.includes(pod)))
      Object.assign(last, { until: at, pods: [...last.pods, ...pods] });
    else rounds.push({ at, until: at, pods });
  }
  return rounds;
}

export class Rounds {
  /** By workload: the claims for its waiting pods since one last got a node, as `{ name, at, pods }`. */
  #claims = new Map();

  /** By workload: when one of its pods last got a node. */
  #boundAt = new Map();

  constructor(private simulation) {}

  changed({ type, before, object }) {
    const { kind, metadata, spec } = object;
    const { store, timeline } = this.simulation;
    if (kind === 'Pod' && spec.nodeName && !before?.spec.nodeName) {
      this.#claims.delete(ownerOf(object).name);
      this.#boundAt.set(ownerOf(object).name, timeline.now);
    }
    // A new revision may be the cure.
    if (kind === 'ControllerRevision' && type === 'ADDED') this.#claims.clear();
    // A replacement is drawn by the node that goes, though a waiting pod may be planned onto it.
    if (kind !== 'NodeClaim' || type !== 'ADDED' || spec.replaces?.length) return;
    const waiting = (spec.pods ?? [])
      .map((name) => store.get('Pod', name.split('/')[1]))
      .filter((pod) => pod && !pod.spec.nodeName);
    for (const app of new Set(waiting.map((pod) => ownerOf(pod).name))) {
      // The server's times are whole seconds, so nothing shows which of the two came first.
      if (timeline.now - this.#boundAt.get(app) < 1000) continue;
      const pods = waiting.filter((pod) => ownerOf(pod).name === app).map((pod) => pod.metadata.name);
      this.#claims.set(app, [
        ...(this.#claims.get(app) ?? []),
        { name: metadata.name, at: timeline.now, pods },
      ]);
    }
  }

  launched({ claim, node }) {
    const { simulation } = this;
    const hasMachine = ({ name }) => simulation.cloud.machines.some((it) => it.claim === name);
    for (const [app, claims] of this.#claims) {
      if (!claims.some(({ name }) => name === claim)) continue;
      const rounds = roundsOf(claims.filter(hasMachine));
      if (rounds.length <= freeRounds) continue;
      const pauseMs = Math.min(firstPauseMs * 2 ** (rounds.length - freeRounds - 1), longestPauseMs);
      const gapMs = rounds.at(-1).at - rounds.at(-2).at;
      simulation.count(
        pauseMs === longestPauseMs ? 'launches after the longest pause' : 'launches after a pause',
      );
      simulation.require(
        gapMs >= pauseMs - spreadMs,
        promise,
        `${node} is of round ${rounds.length} for ${app}, which comes after ${Math.round(gapMs / 1000)} s and not ${pauseMs / 1000} s`,
      );
    }
  }
}
