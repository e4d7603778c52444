// What befalls calls and watches, and how far behind the operator may be for it.

/** The most that each can befall a call or a watch event. */
const worstOdds = {
  crashes: 0.02,
  'crashes in reads': 0.002,
  'slow calls': 0.2,
  'failed calls': 0.05,
  conflicts: 0.15,
  'lost API server replies': 0.15,
  'lost cloud replies': 0.5,
  'stale watches': 0.2,
  'lost watch events': 0.05,
};

/** A watch that is held back or broken has caught up by then. */
const longestLagMs = 30_000;
/** From a change to the write that answers it, when nothing goes wrong. */
const reactionMs = 3000;

export class Faults {
  isStormy = false;
  /** `cloud`, `API server`, `Git`, or a process that is cut off from the API server. */
  down = new Set();
  #trouble = { from: 0, until: 0 };
  #outage = { from: 0, until: 0 };

  constructor(private simulation) {
    // Leaving whole kinds of fault out of a run lets it reach states that they would have cut short.
    this.odds = Object.fromEntries(
      Object.entries(worstOdds).map(([fault, worst]) => [fault, worst * simulation.dice.pick([0, 0.2, 1])]),
    );
  }

  /** Whether this fault befalls what is about to happen. */
  strikes(fault) {
    if (!this.isStormy || !this.simulation.dice.chance(this.odds[fault])) return false;
    this.simulation.count(fault);
    this.#extend(this.#trouble, longestLagMs);
    return true;
  }

  takeDown(target, ms) {
    this.simulation.count('outages');
    this.down.add(target);
    this.simulation.timeline.after(ms, () => this.down.delete(target));
    if (target !== 'cloud' && target !== 'Git') this.#extend(this.#outage, ms + longestLagMs);
  }

  /** The operator knows all that happened before this time. What came later, it may not have seen yet. */
  get horizon() {
    const { now } = this.simulation.timeline;
    const from = ({ from, until }) => (now < until ? from : now);
    const lagging = Math.max(from(this.#trouble), now - longestLagMs);
    return Math.min(lagging, now < this.#outage.until ? this.#outage.from - longestLagMs : now) - reactionMs;
  }

  #extend(period, ms) {
    const { now } = this.simulation.timeline;
    if (now >= period.until) period.from = now;
    period.until = Math.max(period.until, now + ms);
  }
}
