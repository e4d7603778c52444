// npm run test:differential -- --seeds 1000 [--from N] [--devices]
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { program } from 'commander';
import { stringify } from 'yaml';
import { startControlPlane } from '../../operator/sandbox/control-plane.js';
import { atLeast } from '../support/flags.js';
import { compare } from './compare.js';
import { compareDevices, deviceFlags, deviceScenario } from './devices.js';
import { planner, trialOf } from './seeds.js';
import { Stage } from './stage.js';

const { seeds, from, devices } = program
  .name('npm run test:differential --')
  .description('Compares the planner with a real kube-scheduler on generated clusters.')
  .option('--seeds <count>', 'how many clusters', atLeast(1), 1000)
  .option('--from <seed>', 'the first seed', atLeast(0), 0)
  .option('--devices', 'generate clusters with device claims and slices')
  .parse()
  .opts();

const totals = {
  clusters: 0,
  disagreeing: 0,
  repeated: 0,
  placed: 0,
  refused: 0,
  excused: 0,
  launched: 0,
  offered: 0,
};
const summary = (): string =>
  `${totals.clusters} clusters, ${totals.disagreeing} with a disagreement (${totals.repeated} run twice). ` +
  `Pods: ${totals.placed} placed, ${totals.refused} refused, ${totals.excused} refused and not compared. ` +
  `Nodes: ${totals.launched} launched, ${totals.offered} offered.`;

const dir = await mkdtemp(path.join(tmpdir(), 'poolwright-'));
const plane = await startControlPlane({
  dir,
  controllerManager: false,
  prepare: () => (devices ? deviceFlags : {}),
});
const stage = await Stage.open(plane.kubeconfig);
try {
  for (let seed = from; seed < from + seeds; seed++) {
    const trial = devices ? { scenario: deviceScenario(seed), planner } : trialOf(seed);
    const comparing = devices ? compareDevices(stage, trial.scenario) : compare(stage, trial);
    const { disagreements, counts, repeated } = await comparing.catch((cause) => {
      throw new Error(`Seed ${seed} could not be compared.`, { cause });
    });
    for (const [name, count] of Object.entries({ ...counts, clusters: 1, repeated }))
      totals[name] += Number(count);
    if (disagreements.length > 0) {
      totals.disagreeing++;
      const file = path.join(dir, `seed-${seed}.yaml`);
      const { launch, placements, unschedulable } = trial.planner(trial.scenario);
      await writeFile(
        file,
        stringify({ launch, placements, unschedulable, ...trial.scenario }, { aliasDuplicateObjects: false }),
      );
      console.log([`Seed ${seed} (the plan and the cluster are in ${file}):`, ...disagreements].join('\n  '));
    }
    if (totals.clusters % 50 === 0 || totals.clusters === seeds) console.log(summary());
  }
} finally {
  stage.close();
  await plane.stop();
  if (totals.disagreeing === 0) await rm(dir, { recursive: true, force: true });
}
process.exitCode = totals.disagreeing === 0 ? 0 : 1;
