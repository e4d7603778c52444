// What goes wrong in the cloud and the network, through nobody's doing.
export class Mishaps {
  constructor(private simulation) {}

  interruption() {
    this.#strike('is interrupted', (machine) => this.simulation.cloud.interrupt(machine));
  }

  loss() {
    this.#strike('vanishes', (machine) => this.simulation.cloud.end(machine));
  }

  silence() {
    const { simulation } = this;
    const { cloud, timeline, dice } = simulation;
    this.#strike('stops being Ready', (machine) => {
      const { node: name } = machine;
      const fault = cloud.kubelets.faultOf(name);
      if (fault === 'NotReady') return;
      cloud.kubelets.setFault(name, 'NotReady');
      // It must end some time, as no node is replaced while most of a pool is down.
      timeline.after(dice.between(20_000, 600_000), () => {
        if (machine.state !== 'ended') cloud.kubelets.setFault(name, fault);
        simulation.stir();
      });
    });
  }

  stockout() {
    const { simulation } = this;
    const { cloud, timeline, dice } = simulation;
    cloud.soldOut = dice.pick(['local-a', 'compute', 'spot', '/']);
    simulation.tell(`offerings with ${cloud.soldOut} are sold out`);
    simulation.count('stockouts');
    timeline.after(dice.between(10_000, 120_000), () => (cloud.soldOut = undefined));
  }

  outage(target = this.simulation.dice.pick(['cloud', 'API server'])) {
    const { simulation } = this;
    simulation.tell(`the ${target} is down`);
    simulation.faults.takeDown(target, simulation.dice.between(5000, 90_000));
  }

  /** The leader cannot reach the API server, and the standby can. */
  partition() {
    const { simulation } = this;
    const leader = simulation.processes.find((it) => it.isLeading);
    if (!leader) return;
    simulation.tell(`${leader.name} is cut off`);
    simulation.faults.takeDown(leader, simulation.dice.between(20_000, 120_000));
  }

  #strike(what, act) {
    const { simulation } = this;
    const machine = simulation.dice.pick(simulation.cloud.live);
    if (!machine) return;
    simulation.tell(`${machine.node} ${what}`);
    simulation.count(what);
    machine.mishaps.push(what);
    act(machine);
    simulation.stir();
  }
}
