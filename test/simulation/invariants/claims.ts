// One machine for each claim, and no machine without one.
export class Claims {
  constructor(private simulation) {}

  changed({ type, object: { kind, metadata } }) {
    if (kind !== 'NodeClaim' || type !== 'DELETED') return;
    const { cloud, timeline } = this.simulation;
    // A machine that was ended before the cloud listed it looks as if it had gone.
    const hasGone = ({ state, listedAt }) => state === 'terminating' && listedAt > timeline.now;
    const left = cloud.live.find((machine) => machine.claim === metadata.name && !hasGone(machine));
    this.simulation.require(!left, 'no machine leaks', `${metadata.name} is gone, and ${left?.node} runs on`);
  }

  launched(machine) {
    const { simulation } = this;
    const { node, claim } = machine;
    const twin = simulation.cloud.machines.find((other) => other !== machine && other.claim === claim);
    simulation.require(!twin, 'one machine for each claim', `${claim} has ${twin?.node} and ${node}`);
    simulation.require(simulation.store.get('NodeClaim', claim), 'no machine leaks', `${node} has no claim`);
  }
}
