import assert from 'node:assert/strict';
import { mock } from 'node:test';
import { annotations } from '../../crds/index.js';
import { Restores } from '../../operator/controllers/shared/restores.js';
import { DisruptionBudgets } from '../../operator/planner/disruption/budgets.js';
import { Limits } from '../../operator/planner/packing/limits.js';
import { Backoffs } from '../../operator/planner/pass/backoffs.js';
import { Comparison } from '../../operator/planner/rollout/comparison.js';
import { Database } from '../simulation/api-server.js';
import { testSeeds } from '../simulation/batches.js';
import { SimulatedCloud } from '../simulation/cloud.js';
import { Repository } from '../simulation/repository.js';
import { Simulation } from '../simulation/simulation.js';
import { SurpriseSimulation } from '../simulation/surprises/index.js';
import { merged, timestamp } from '../support/world/store.js';

describe('the controllers under faults, in virtual time', () => {
  testSeeds(25, 200);
  const rare = {
    734: "a rollback's replacement is given up",
    4303: 'the reply to a drain is lost while the watch of nodes is behind',
    5034: "a workload's other pods are on a deleted pool's canary",
    5040: "a StatefulSet's pods crash on a new pool, and then stay up",
    5160: 'failing pods use up the budget that a second canary needs',
    5252: 'an app fails everywhere while a deleted node drains',
    5604: "a scale-up makes up the number of a canary's pods before they land",
    7633: 'a lagging watch hides a pod with no controller from the drain of an empty node',
    7692: 'a failed node has no surge left, and the node that has it waits for it',
    9663: 'a deleted node holds the budget, and waits for an overtaken canary to go',
  };
  for (const [seed, what] of Object.entries(rare))
    describe(`when ${what}`, () => testSeeds(+seed, +seed + 1));
});

describe('the controllers, when nodes differ from their plan', () => {
  testSeeds(15, 150, SurpriseSimulation);
});

describe('the simulation', () => {
  const { connect } = SimulatedCloud.prototype;
  const { create, patch, delete: deleteObject } = Database.prototype;
  const { poolSpec } = Repository.prototype;
  /** Turns a guard off in every pool, of which the checks know nothing. */
  const switchOff = (change) =>
    mock.method(Repository.prototype, 'poolSpec', function (role) {
      return merged(poolSpec.call(this, role), change);
    });
  // Under a budget of one, the wait for moved pods would stop most bad templates by itself.
  const skipCanary = () =>
    switchOff({ rollout: { canary: 0 }, disruption: { budgets: [{ nodes: '100%' }] } });
  const { get } = Backoffs.prototype;
  const pauseForEver = (paused) =>
    mock.method(Backoffs.prototype, 'get', function (kind, subject) {
      return kind === paused
        ? { failures: 1, at: 0, until: 4e12, message: '' }
        : get.call(this, kind, subject);
    });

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
    'the count of rounds': {
      promise: 'waste is bounded',
      Family: SurpriseSimulation,
      feature: 'machines that never join',
      // A retry starts every count afresh.
      remove: () =>
        mock.method(Database.prototype, 'delete', function (object) {
          const retry = { metadata: { annotations: { [annotations.retryAt]: timestamp(this.now) } } };
          if (object.kind === 'NodeClaim') this.patch(this.get('NodePool', object.spec.pool), retry);
          return deleteObject.call(this, object);
        }),
    },
    'narrow blame': {
      promise: 'other workloads are served meanwhile',
      Family: SurpriseSimulation,
      feature: 'machines that never join',
      // The whole pool pauses for as long as an offering is avoided.
      remove() {
        mock.method(Backoffs.prototype, 'active', function (kind, subject) {
          const isOfPool = ([key]) => kind === 'launch' && key.startsWith(`offering/${subject}`);
          const [, backoff = this.get(kind, subject)] =
            Object.entries(this.memory.backoff).find(isOfPool) ?? [];
          return backoff && !this.clock.reached(backoff.until) ? backoff : undefined;
        });
      },
    },
    'a launch for a pod that the scheduler refuses': {
      promise: 'what can run does',
      Family: SurpriseSimulation,
      feature: 'a refusal with no visible cause',
      remove: () => pauseForEver('disagree'),
    },
    'the test of what was learned': {
      promise: 'a pool recovers by itself',
      Family: SurpriseSimulation,
      feature: 'less memory',
      remove: () => pauseForEver('probe'),
    },
  };
  afterEach(() => mock.reset());

  for (const [guard, { promise, feature, detail = /./, Family = Simulation, remove }] of Object.entries(
    removals,
  ))
    it(`finds a run that breaks "${promise}" without ${guard}`, async () => {
      remove();
      for (let seed = 0; seed < 1000; seed++) {
        const simulation = new Family(seed);
        if (feature && !simulation.scenario.features.has(feature)) continue;
        const { failure } = await simulation.run();
        if (failure?.promise === promise && detail.test(failure.detail)) return;
      }
      assert.fail('Every seed keeps it.');
    }).timeout(600_000);
});
