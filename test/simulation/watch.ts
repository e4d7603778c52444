import { selects } from '../../operator/sdk/selector.js';
import { refusal } from './api-server.js';

const line = (type, object) => `${JSON.stringify({ type, object })}\n`;

/** One watch. It may fall behind, break, or lose its events to a 410. */
export class Watch {
  #pending = '';
  #isHeld = false;
  #hasEnded = false;
  #wake = () => {};

  constructor(
    private simulation,
    process,
    { kind, query },
    private signal,
  ) {
    const { store } = simulation;
    const isSelected = selects(query);
    this.listener = ({ type, object }) => {
      if (!process.isAlive) return store.listeners.delete(this.listener);
      if (object.kind !== kind || this.#hasEnded || !isSelected(object)) return;
      this.#pending += line(type, object);
      this.#misbehave(process.clock);
      this.#wake();
    };
    store.listeners.add(this.listener);
    store.history.slice(Number(query.resourceVersion)).forEach(this.listener);
    process.clock.timer(query.timeoutSeconds * 1000, () => {
      // What was held back comes on the next watch.
      this.#end(
        this.#isHeld ? '' : line('BOOKMARK', { metadata: { resourceVersion: String(store.version) } }),
      );
    });
    signal.addEventListener('abort', () => this.#wake());
  }

  #misbehave(clock) {
    const { simulation } = this;
    if (simulation.faults.strikes('lost watch events')) {
      this.#isHeld = true;
      this.#end(simulation.dice.pick(['', line('ERROR', refusal(410, 'Expired'))]));
    } else if (!this.#isHeld && simulation.faults.strikes('stale watches')) {
      this.#isHeld = true;
      clock.timer(simulation.dice.between(1, 20_000), () => {
        this.#isHeld = false;
        this.#wake();
      });
    }
  }

  #end(last) {
    if (this.#hasEnded) return;
    this.#pending = (this.#isHeld ? '' : this.#pending) + last;
    this.#isHeld = false;
    this.#hasEnded = true;
    this.#wake();
  }

  async *lines() {
    try {
      while (this.#pending || !this.#hasEnded) {
        this.signal.throwIfAborted();
        const text = this.#isHeld ? '' : this.#pending;
        if (text) {
          this.#pending = '';
          yield text;
        } else await new Promise((resolve) => (this.#wake = resolve));
      }
    } finally {
      this.simulation.store.listeners.delete(this.listener);
    }
  }
}
