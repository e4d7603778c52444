import assert from 'node:assert/strict';
import { ClusterPolicy, NodeClaim, NodePool } from '../../../crds/index.js';
import { addMetrics } from '../../../operator/controllers/metrics.js';
import { Pod } from '../../../operator/sdk/index.js';
import { valueOf } from '../../support/monitoring.js';
import { setUp } from '../sdk/fake-server.js';

describe("the fleet's metrics", () => {
  function measured(unschedulable = [], costs?) {
    const rig = setUp();
    const { operator, clock } = rig;
    const plannerStatus = { gates: {}, reports: new Map() };
    const deps = {
      caches: {
        pools: operator.cache(NodePool),
        nodeClaims: operator.cache(NodeClaim),
        pods: operator.cache(Pod, { indexes: { phase: ({ status }) => status?.phase } }),
        policies: operator.cache(ClusterPolicy),
      },
      plannerStatus,
    };
    const requests = [];
    const plan = async (request) => (
      requests.push(request),
      await clock.advance(2000),
      { step: { unschedulable }, costs }
    );
    const planner = addMetrics(operator, deps, () => ({ plan }), {})();
    const value = async (name, labels?) =>
      valueOf(await operator.metrics.metrics(), `poolwright_${name}`, labels);
    return { ...rig, planner, plannerStatus, requests, value };
  }

  it("show a pool's roll, cost and stall, and forget a pool that is gone", async () => {
    const { server, clock, start, value } = measured();
    const conditions = [
      { type: 'Stalled', status: 'True', reason: 'CanaryFailed' },
      { type: 'Ready', status: 'False' },
    ];
    const holds = [{ reason: 'SoldOut' }, { reason: 'SoldOut' }];
    server.put('nodepools', 'web', {
      status: { hourlyCost: 1.5, nodes: 5, updatedNodes: 1, desiredNodes: 4, conditions, holds },
    });
    server.put('nodepools', 'new');
    for (const name of ['a', 'b'])
      server.put('nodeclaims', name, { spec: { pool: 'web' }, status: { instanceType: 'm' } });
    server.put('nodeclaims', 'unlaunched', { spec: { pool: 'web' } });
    await start();
    const names = ['hourly_cost', 'nodes', 'updated_nodes', 'desired_nodes', 'ready', 'rolled_out'];
    assert.deepEqual(
      await Promise.all(names.map((name) => value(`pool_${name}`, { pool: 'web' }))),
      [1.5, 5, 1, 4, 0, 0],
    );
    assert.equal(await value('pool_stalled', { pool: 'web', reason: 'CanaryFailed' }), 1);
    assert.equal(await value('pool_stalled', { pool: 'new' }), 0);
    assert.equal(await value('pool_holds', { pool: 'web', reason: 'SoldOut' }), 2);
    assert.equal(await value('machines', { pool: 'web', instance_type: 'm' }), 2);
    server.remove('nodepools', 'web');
    await clock.advance();
    assert.equal(await value('pool_stalled', { pool: 'web' }), undefined);
  });

  it('give the dearest hundred rows of a grouping a series each, and the rest one', async () => {
    const rows = Array.from({ length: 250 }, (_, index) => ({ name: `team-${index}`, hourlyCost: 1 }));
    const { operator, start, planner, value } = measured(
      [],
      [{ by: 'namespace', rows, idle: 5, hourlyCost: 255 }],
    );
    await start();
    await planner.plan({ deltas: [] });
    assert.equal((await operator.metrics.metrics()).match(/^poolwright_hourly_cost\{/gm).length, 101);
    assert.deepEqual(
      [
        await value('hourly_cost', { name: '(other)' }),
        await value('idle_hourly_cost'),
        await value('hourly_bill'),
      ],
      [150, 5, 255],
    );
  });

  it('ask for costs again only once an object or the catalog has changed', async () => {
    const { start, planner, requests } = measured([], [{ by: 'namespace', rows: [], nodes: 1 }]);
    await start();
    for (const news of [{}, {}, { deltas: [{}] }, {}, { catalog: {} }])
      await planner.plan({ deltas: [], ...news });
    assert.deepEqual(
      requests.map(({ costsBy }) => costsBy !== undefined),
      [true, false, true, false, true],
    );
  });

  it('tell pods that wait from pods that no pool can serve, and age without a pass', async () => {
    const { server, clock, start, planner, plannerStatus, value } = measured([
      { pod: 'default/giant', reason: 'TooLarge' },
    ]);
    const refused = (name, seconds, reason = 'Unschedulable', spec = {}) => {
      const lastTransitionTime = new Date(clock.now() - seconds * 1000).toISOString();
      const conditions = [{ type: 'PodScheduled', status: 'False', reason, lastTransitionTime }];
      server.put('pods', name, {
        metadata: { namespace: 'default' },
        spec,
        status: { phase: 'Pending', conditions },
      });
    };
    refused('young', 5);
    refused('old', 60);
    refused('giant', 900);
    refused('gated', 900, 'SchedulingGated');
    refused('bound', 900, 'Unschedulable', { nodeName: 'a' });
    await start();
    await planner.plan({ deltas: [] });
    await clock.advance(8000);
    plannerStatus.trouble = 'No catalog.';
    const names = [
      'waiting_pods',
      'oldest_waiting_pod_age_seconds',
      'planning_duration_seconds_sum',
      'planning_failing',
    ];
    assert.deepEqual(await Promise.all(names.map((name) => value(name))), [2, 70, 2, 1]);
    assert.equal(await value('unschedulable_pods', { reason: 'TooLarge' }), 1);
  });

  it('come only from the replica that acts', async () => {
    const { start, stop, value } = measured();
    const both = async () => [await value('leading'), await value('waiting_pods')];
    await start();
    assert.deepEqual(await both(), [1, 0]);
    await stop();
    assert.deepEqual(await both(), [0, undefined]);
  });
});
