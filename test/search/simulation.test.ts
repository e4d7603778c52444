import assert from 'node:assert/strict';
import { mock } from 'node:test';
import { DisruptionBudgets } from '../../operator/planner/disruption/budgets.js';
import { Limits } from '../../operator/planner/packing/limits.js';
import { testSeeds } from '../simulation/batches.js';
import { SimulatedCloud } from '../simulation/cloud.js';
import { Simulation } from '../simulation/simulation.js';

describe('the controllers under faults, in virtual time', () => {
  testSeeds(50, 200);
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
