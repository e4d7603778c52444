// A family of seeds of its own: for hours, nodes differ from their plan in ways that the planner is never told of.
import { Claims } from '../invariants/claims.js';
import { Evictions } from '../invariants/evictions.js';
import { Simulation } from '../simulation.js';
import { Rounds } from './rounds.js';
import { SurpriseScenario } from './scenario.js';

const mostSteps = 200_000;

export class SurpriseSimulation extends Simulation {
  static flag = '--surprises ';

  constructor(seed) {
    super(seed, { Story: SurpriseScenario, checks: [Claims, Evictions, Rounds] });
  }

  protected async play() {
    const { store, scenario, timeline } = this;
    store.listeners.add(() => this.stir());
    let hasEnded = false;
    scenario.begin(() => (hasEnded = true));
    this.start('the operator');
    for (let steps = 0; !hasEnded && !this.failure; steps++) {
      if (steps === mostSteps) this.fail('it converges', 'it is in a busy loop');
      await timeline.step();
    }
    this.counts['virtual minutes'] = Math.round((timeline.now - timeline.start) / 60_000);
  }
}
