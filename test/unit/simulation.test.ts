import assert from 'node:assert/strict';
import { mock } from 'node:test';
import { DisruptionBudgets } from '../../operator/planner/disruption/budgets.js';
import { Limits } from '../../operator/planner/packing/limits.js';
import { SimulatedCloud } from '../simulation/cloud.js';
import { complaintOf, Simulation } from '../simulation/simulation.js';

const batch = 25;

describe('the controllers under faults, in virtual time', () => {
  for (let from = 0; from < 200; from += batch)
    it(`keep every promise in the seeds ${from} to ${from + batch - 1}`, async () => {
      for (let seed = from; seed < from + batch; seed++) {
        const { failure } = await new Simulation(seed).run();
        assert.equal(failure && complaintOf(seed, failure), undefined);
      }
    }).timeout(180_000);

  it('do the same again with the same seed', async () => {
    const stories = [];
    for (const seed of [1, 2, 1]) stories.push((await new Simulation(seed).run()).story);
    assert.deepEqual(stories[2], stories[0]);
    assert.notDeepEqual(stories[1], stories[0]);
  });
});

describe('the simulation, with a guard removed,', () => {
  const { connect } = SimulatedCloud.prototype;
  const removals = {
    'no budget is broken': () => mock.method(DisruptionBudgets.prototype, 'allowed', () => 99),
    'limits are exceeded only by surge': () => mock.method(Limits.prototype, 'exceededBy', () => undefined),
    // As if each try had a token of its own.
    'one machine for each claim': () =>
      mock.method(SimulatedCloud.prototype, 'connect', function (process) {
        const cloud = connect.call(this, process);
        return { ...cloud, launch: (request) => cloud.launch({ ...request, token: Math.random() }) };
      }),
  };
  afterEach(() => mock.reset());

  for (const [promise, remove] of Object.entries(removals))
    it(`finds a run that breaks "${promise}"`, async () => {
      remove();
      let failure;
      for (let seed = 0; !failure && seed < 200; seed++) ({ failure } = await new Simulation(seed).run());
      assert.equal(failure?.promise, promise);
    }).timeout(180_000);
});
