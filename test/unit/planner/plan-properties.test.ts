import assert from 'node:assert/strict';
import fc from 'fast-check';
import { labels } from '../../../crds/index.js';
import { merge, previewOf } from '../../support/previews.js';
import * as w from '../../support/world/index.js';

const app = fc.record({
  replicas: fc.integer({ min: 1, max: 9 }),
  cpu: fc.constantFrom('300m', '700m', '1500m', '3'),
  memory: fc.constantFrom('256Mi', '2Gi'),
  spreadOver: fc.constantFrom(undefined, undefined, labels.zone),
  guard: fc.constantFrom('none', 'none', 'none', 'budget', 'budget', 'forbids'),
});

const changes = {
  image: ({ template }) => (template.image = { version: 'v2' }),
  disk: ({ template }) => (template.disks = [{ size: '60Gi' }]),
  spot: ({ pool }) => pool.requirements.push(w.spotToo),
  arm64: ({ pool }) => pool.requirements.push(w.only(labels.arch, 'amd64', 'arm64')),
  zone: ({ pool }) => pool.requirements.push(w.only(labels.zone, 'local-a', 'local-b')),
  family: ({ pool }) => pool.requirements.push(w.only(labels.category, 'm')),
  taint: ({ pool }) => (pool.taints = [{ key: 'dedicated', effect: 'NoSchedule' }]),
  rename: (files) => (files.name = 'next'),
  limit: ({ pool }) => (pool.limits = { cpu: 4 }),
  minNodes: ({ pool }) => (pool.minNodes = 4),
  window: ({ pool }) => (pool.disruption.windows = [{ schedule: '0 15 * * *', duration: '12h' }]),
  follow: ({ pool }) => (pool.rollout = { followImage: true }),
};

const scenario = fc.record({
  apps: fc.array(app, { minLength: 2, maxLength: 6 }),
  budget: fc.constantFrom('10%', 2, '50%'),
  policy: fc.constantFrom('WhenEmpty', 'WhenEmptyOrUnderutilized'),
  age: fc.constantFrom('8m', '4h'),
  before: fc.constantFrom('nothing', 'nothing', 'undo', 'newer image', 'freeze'),
  made: fc.uniqueArray(fc.constantFrom(...Object.keys(changes)), { minLength: 1, maxLength: 2 }),
});

const savings = ['Empty', 'Underutilized'];

const objectsOf = ({ name, template, pool }) =>
  structuredClone([w.template('default', template), w.pool(name, pool)]);

function worldOf({ apps, age, before }, files) {
  const world = new w.World();
  world.cloud.images = { amd64: 'amd-1', arm64: 'arm-1' };
  world.apply(...objectsOf(files));
  apps.forEach(({ replicas, guard, ...options }, index) => {
    world.apply(w.deployment(`app${index}`, replicas, options));
    if (guard !== 'none') world.apply(w.pdb(`app${index}`, { maxUnavailable: guard === 'forbids' ? 0 : 1 }));
  });
  world.run(age);
  if (before === 'undo') {
    files.template.kubelet = { maxPods: 50 };
    world.apply(...objectsOf(files)).run('10m');
    world.undo(world.revisions()[0].name).run('2h');
  }
  if (before === 'newer image') world.cloud.images = { amd64: 'amd-2', arm64: 'arm-2' };
  world.patch('NodeTemplate', 'default', { status: { images: world.cloud.images } });
  return world.freeze(before === 'freeze').run('1s');
}

/** What the plan says, and what the operator then does. */
function outcomesOf(given) {
  const disruption = { budgets: [{ nodes: given.budget }] };
  const pool = { requirements: [], consolidation: { policy: given.policy }, disruption };
  const files = { name: 'general', template: {}, pool };
  const world = worldOf(given, files);
  for (const change of given.made) changes[change](files);
  const nodes = w.names(world.nodes());
  const plan = previewOf(world, objectsOf(files));
  merge(world, objectsOf(files)).freeze(false).run('10h');

  const left = w.names(world.nodes());
  const drains = world.all('drain').filter(({ node }) => !left.includes(node));
  const fatesOf = (removals) =>
    nodes.map((name) => {
      const removal = removals.findLast(({ node }) => node === name);
      if (!removal) return `${name} kept`;
      return `${name} ${removal.blockedBy ? 'blocked' : savings.includes(removal.reason) ? 'saved' : 'replaced'}`;
    });
  return {
    planned: fatesOf(plan.remove),
    actual: fatesOf([...drains, ...world.step.blocked]),
    cost: { planned: plan.cost.after, actual: world.cost },
    story: `${JSON.stringify(given)}\n${world.story()}`,
  };
}

describe('for a random cluster and change', () => {
  // For a longer search: SEED=2 RUNS=500 npx mocha --timeout 0 test/unit/planner/plan-properties.test.ts
  const { SEED = 1, RUNS = 30 } = process.env;
  let outcomes;
  before(
    () => (outcomes = fc.sample(scenario, { seed: Number(SEED), numRuns: Number(RUNS) }).map(outcomesOf)),
  );
  const share = (holds) => outcomes.filter(holds).length / outcomes.length;

  it('the plan and the operator replace and block the same nodes', () => {
    const withoutSavings = (fates) => fates.map((fate) => fate.replace('saved', 'kept'));
    for (const { planned, actual, story } of outcomes)
      assert.deepEqual(withoutSavings(planned), withoutSavings(actual), story);
    for (const fate of ['replaced', 'blocked', 'saved', 'kept'])
      assert.ok(share(({ actual }) => actual.join().includes(fate)) > 0, `no node is ever ${fate}`);
  });

  // The scheduler places moved pods, and the plan can only guess where. Later savings follow from that.
  it('they nearly always give up the same nodes to save money', () => {
    assert.ok(share(({ planned, actual }) => planned.join() === actual.join()) >= 0.95);
  });

  it('they end at nearly the same cost', () => {
    const errors = outcomes.map(({ cost }) => Math.abs(cost.planned / cost.actual - 1));
    errors.forEach((error, index) => assert.ok(error <= 0.25, `off by ${error}: ${outcomes[index].story}`));
    assert.ok(errors.reduce((sum, error) => sum + error) / errors.length <= 0.02);
  });
});
