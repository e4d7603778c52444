// The built operator on a real control plane: a scale-up from nothing at two sizes, then churn at the larger.
import { eventually } from '../../support/control-plane.js';
import { churn, printMemory } from './churn.js';
import { measurePhase, printGrowth, printPhases } from './figures.js';
import { Fleet, podsPerNode } from './fleet.js';
import { onCluster, settled } from './rig.js';

const withFleet = (size, nodeFlags, work) =>
  onCluster(nodeFlags, (rig) => work({ ...rig, fleet: new Fleet(rig.witness.client, size) }));

/** Measures `work` and the time that the fleet then takes to settle. */
async function phase(rig, work) {
  const { fleet, operator } = rig;
  const figures = await measurePhase(rig, async () => {
    await work();
    await settled(rig);
  });
  // Three listings agree only at a moment when no node comes or goes.
  const matched = await operator.during(
    eventually(() => fleet.census(), { timeout: 180_000, interval: 5000 }),
  );
  return { ...figures, matched };
}

/** One pool after another: with all pods waiting at once, the scheduler's retries take most of a small machine. */
async function scaleUp(rig) {
  const { fleet } = rig;
  await fleet.addPools();
  await settled(rig);
  const figures = await phase(rig, async () => {
    for (const pool of fleet.pools) {
      await fleet.addService(pool);
      await settled(rig);
      console.error(`The pods of ${pool} run.`);
    }
  });
  printPhases(`From nothing to ${fleet.nodes * podsPerNode} running pods`, {
    [`${fleet.nodes} nodes`]: figures,
  });
  return figures;
}

export async function scale({ nodes, minutes, nodeFlags }) {
  const nodesPerPool = nodes / 10;
  const small = await withFleet({ pools: 1, nodesPerPool }, nodeFlags, scaleUp);
  await withFleet({ pools: 10, nodesPerPool }, nodeFlags, async (rig) => {
    printGrowth(small, await scaleUp(rig));
    if (minutes === 0) return;
    const figures = await phase(rig, async () => printMemory(await churn(rig.fleet, rig.operator, minutes)));
    printPhases(`${minutes} minutes of churn, and the rest of its rolls`, { [`${nodes} nodes`]: figures });
  });
}
