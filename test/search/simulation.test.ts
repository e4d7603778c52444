import assert from 'node:assert/strict';
import { mock } from 'node:test';
import { Restores } from '../../operator/controllers/shared/restores.js';
import { DisruptionBudgets } from '../../operator/planner/disruption/budgets.js';
import { Limits } from '../../operator/planner/packing/limits.js';
import { Comparison } from '../../operator/planner/rollout/comparison.js';
import { Database } from '../simulation/api-server.js';
import { testSeeds } from '../simulation/batches.js';
import { SimulatedCloud } from '../simulation/cloud.js';
import { Repository } from '../simulation/repository.js';
import { Simulation } from '../simulation/simulation.js';
import { merged } from '../support/world/store.js';

describe('the controllers under faults, in virtual time', () => {
  testSeeds(25, 200);
});

describe('the simulation', () => {
  const { connect } = SimulatedCloud.prototype;
  const { create, patch } = Database.prototype;
  const { poolSpec } = Repository.prototype;
  /** Turns a guard off in every pool, of which the checks know nothing. */
  const switchOff = (change) =>
    mock.method(Repository.prototype, 'poolSpec', function (role) {
      return merged(poolSpec.call(this, role), change);
    });
  // Under a budget of one, the wait for moved pods would stop most bad templates by itself.
  const skipCanary = () =>
    switchOff({ rollout: { canary: 0 }, disruption: { budgets: [{ nodes: '100%' }] } });

  /** With a `feature`, only the seeds that have it are tried. With a `detail`, only a failure that matches counts. */
  const removals = {
    'the budget': {
      promise: 'no budget is broken',
      remove() {
        mock.method(DisruptionBudgets.prototype, 'allowed', () => 99);
        mock.method(DisruptionBudgets.prototype, 'drainsAllowed', () => 99);
      },
    },
    'the limits': {
      promise: 'limits are exceeded only by surge',
      remove: () => mock.method(Limits.prototype, 'exceededBy', () => undefined),
    },
    'the launch token': {
      promise: 'one machine for each claim',
      // As if each try had a token of its own.
      remove: () =>
        mock.method(SimulatedCloud.prototype, 'connect', function (process) {
          const cloud = connect.call(this, process);
          return { ...cloud, launch: (request) => cloud.launch({ ...request, token: Math.random() }) };
        }),
    },
    'the canary of a renamed pool': {
      promise: 'a bad template costs only its canary',
      feature: 'renames',
      detail: /\([a-z]+\d+-/,
      remove: skipCanary,
    },
    'the canary of a new architecture': {
      promise: 'a bad template costs only its canary',
      feature: 'arm64',
      detail: /ArmFails/,
      remove: skipCanary,
    },
    'the evidence of a trial': {
      promise: 'a bad template costs only its canary',
      feature: 'slowFaults',
      remove: () => mock.method(Comparison.prototype, 'blamesNodes', () => false),
    },
    'the comparison with other nodes': {
      promise: 'a good template is never failed',
      feature: 'appBugs',
      remove: () => mock.method(Comparison.prototype, 'blamesNodes', () => true),
    },
    'the wait for Jobs': {
      promise: 'no pod that cannot come back is evicted',
      feature: 'jobs',
      remove: () => switchOff({ disruption: { jobs: 'Evict' } }),
    },
    'the block by a pod with no controller': {
      promise: 'no pod that cannot come back is evicted',
      feature: 'barePods',
      remove: () =>
        mock.method(Database.prototype, 'create', function (object) {
          const annotations = { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'true' };
          const isBare = object.kind === 'Pod' && !object.metadata.ownerReferences;
          return create.call(this, isBare ? merged(object, { metadata: { annotations } }) : object);
        }),
    },
    'the restore of a pool': {
      promise: 'a deletion that is taken back loses no node',
      feature: 'slips',
      // As if a pool had to finish its deletion before it could come back.
      remove() {
        mock.method(Database.prototype, 'patch', function (object, change) {
          const isRelease = object.kind === 'NodePool' && change.metadata?.finalizers === null;
          return isRelease ? object : patch.call(this, object, change);
        });
        mock.method(Restores.prototype, 'pools', () => []);
        mock.method(Restores.prototype, 'has', () => false);
      },
    },
  };
  afterEach(() => mock.reset());

  for (const [guard, { promise, feature, detail = /./, remove }] of Object.entries(removals))
    it(`finds a run that breaks "${promise}" without ${guard}`, async () => {
      remove();
      for (let seed = 0; seed < 1000; seed++) {
        const simulation = new Simulation(seed);
        if (feature && !simulation.scenario.features.has(feature)) continue;
        const { failure } = await simulation.run();
        if (failure?.promise === promise && detail.test(failure.detail)) return;
      }
      assert.fail('Every seed keeps it.');
    }).timeout(600_000);
});
