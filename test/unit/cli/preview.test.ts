import assert from 'node:assert/strict';
import { labels } from '../../../crds/index.js';
import { parseManifests } from '../../../gitops/load/index.js';
import { LoadedSnapshot } from '../../../operator/input/loaded-snapshot.js';
import { preview } from '../../../operator/preview/preview.js';
import { localCatalog } from '../../../operator/cloud/local/index.js';
import type { Plan } from '../../../operator/planner/types.js';
import { parseGate, violations } from '../../../operator/report/plan-gates.js';
import { planSchema } from '../../../operator/report/plan-schema.js';
import { remarks } from '../../../operator/report/plan-headline.js';
import { changesSomething } from '../../../operator/report/summary.js';
import { SnapshotWriter } from '../../../operator/snapshot/file.js';
import { afterPlan, now, only, pendingPod, pool, template } from '../../support/objects/index.js';

const manifests = (objects) =>
  parseManifests([{ path: 'pools.json', bytes: Buffer.from(JSON.stringify(objects)) }]);
function plan(proposal, cluster, { base, add }: { base?: object[]; add?: object[] } = {}) {
  const loaded = new LoadedSnapshot();
  loaded.add('dump.json', cluster);
  const workloads = add && [{ file: 'release.yaml', objects: add as never }];
  return preview({
    proposal: manifests(proposal),
    base: base && manifests(base),
    workloads,
    loaded,
    catalog: localCatalog,
    now,
  });
}
const failed = (result, ...gates) =>
  violations(
    result,
    gates.map((gate) => parseGate(gate)!),
  ).map((text) => text.split(':')[0]);

const small = { requirements: [only(labels.instanceType, 'general.small')] };
const pools = [template(), pool('general', small)];
const bigger = [template('default', { disks: [{ size: '30Gi' }] }), pool('general', small)];
/** One node of $0.10 an hour for each pod. */
function running(definitions, ...pods) {
  const objects = [...definitions, ...pods];
  return afterPlan(objects, plan(definitions, objects));
}

describe('the plan of a change', () => {
  let cluster;
  before(() => (cluster = running(pools, pendingPod('web-0', { cpu: '1500m' }))));

  it('tells what the change causes from what would happen anyway', () => {
    const result = plan(bigger, [
      ...cluster,
      pendingPod('late-0', { cpu: '1500m' }),
      pendingPod('huge-0', { cpu: '900000m' }),
    ]);
    assert.deepEqual(result.launch.map(({ reason, anyway }) => [reason, anyway]).sort(), [
      ['Drifted', undefined],
      ['PendingPods', true],
    ]);
    assert.deepEqual([result.remove[0]!.anyway, result.unschedulable[0]!.anyway], [undefined, true]);
    assert.deepEqual(result.cost, { before: 0.1, after: 0.2, withoutChange: 0.2 });
    assert.equal(
      remarks(result).at(-1),
      "Even without this change: 1 node added, 1 pod unschedulable, today's cost of $73.00 a month becomes $146.00.",
    );
    assert.deepEqual(failed(result, 'unschedulable', 'cost-increase', 'blocked', 'pool-removed'), []);
    assert.deepEqual(planSchema.parse(result), result);
  });

  it('estimates a roll as settle, soak, and a boot and a drain for each wave', () => {
    const two = running(pools, pendingPod('web-0', { cpu: '1500m' }), pendingPod('web-1', { cpu: '1500m' }));
    assert.deepEqual(plan(bigger, two).estimate, { waves: 2, seconds: 30 + 300 + 2 * (120 + 60) });
  });

  it('fails the checks that the change trips, and allows the stated increase', () => {
    const grown = plan([template(), pool('general', { ...small, minNodes: 2 })], cluster);
    const verdicts = ['', '=72.99', '=73', '=99%', '=100%'].map(
      (most) => failed(grown, `cost-increase${most}`).length,
    );
    assert.deepEqual(verdicts, [1, 1, 0, 1, 0]);
    assert.deepEqual(failed(plan([template()], cluster), 'blocked', 'pool-removed'), [
      'blocked',
      'pool-removed',
    ]);
    const capped = plan(
      [template(), pool('general', { ...small, limits: { nodes: 1 } })],
      [...cluster, pendingPod('late-0', { cpu: '1500m' })],
    );
    assert.deepEqual(failed(capped, 'unschedulable'), ['unschedulable']);
  });

  it('counts any edit as a change, but no other spelling of the same value', () => {
    const limited = plan([template(), pool('general', { ...small, limits: { cpu: 64 } })], cluster);
    assert.deepEqual(limited.edits![0]!.fields, [
      { field: 'spec.limits.cpu', before: undefined, after: 64, hashed: false },
    ]);
    const labelled = [
      { ...template(), metadata: { name: 'default', labels: { team: 'a' } } },
      pool('general', small),
    ];
    const respelt = [
      template('default', { disks: [{ size: '20480Mi' }] }),
      pool('general', { ...small, weight: 0 }),
    ];
    const others = [labelled, respelt].map((proposal) => plan(proposal, cluster, { base: pools }));
    assert.deepEqual([limited, ...others].map(changesSomething), [true, true, false]);
    assert.doesNotMatch(
      JSON.stringify(plan([template('default', { userData: 'hunter2' }), pool('general', small)], cluster)),
      /hunter2/,
    );
  });

  it("leaves alone a pool that neither side holds, even one known only from its nodes' label", () => {
    const mine = [template(), pool('mine', small)];
    for (const objects of [cluster, cluster.filter(({ kind }) => kind !== 'NodePool')]) {
      const result = plan(mine, objects, { base: mine });
      assert.deepEqual([changesSomething(result), result.cost.before, result.cost.after], [false, 0.1, 0.1]);
      assert.equal(plan(mine, objects).remove[0]!.reason, 'PoolRemoved');
      assert.equal(
        plan(mine, objects, { base: [...mine, pool('general', small)] }).remove[0]!.reason,
        'PoolRemoved',
      );
    }
  });

  describe('that removes a guarded pool', () => {
    const marked = (annotations) => [template(), { ...pools[1], metadata: { name: 'general', annotations } }];
    const guard = { 'poolwright.dev/prune': 'disabled' };
    const source = { 'poolwright.dev/git-source': 'pools' };
    const live = (annotations) => running(marked(annotations), pendingPod('web-0', { cpu: '1500m' }));
    const next = [template('next'), pool('next', { ...small, templateRef: { name: 'next' } })];
    const outcome = ({ remove, edits, warnings }: Plan) => ({
      remove: remove.map(({ reason }) => reason),
      deleted: edits.filter(({ change }) => change === 'Removed').map(({ name }) => name),
      warnings: warnings
        .filter(({ reason }) => reason.startsWith('Prune'))
        .map((it) => `${it.object} ${it.reason}`),
    });
    const kept = {
      remove: [],
      deleted: [],
      warnings: ['NodePool general PruneDisabled', 'NodeTemplate default PruneDisabled'],
    };

    it('keeps it and its template, and says so, with a base or without', () => {
      for (const base of [undefined, marked(guard)])
        assert.deepEqual(outcome(plan(next, live({ ...guard, ...source }), { base })), kept);
      assert.deepEqual(outcome(plan(next, [], { base: marked(guard) })), kept);
    });

    it('deletes it if the base has dropped the guard that an older snapshot still shows', () => {
      const { remove, warnings } = outcome(plan(next, live({ ...guard, ...source }), { base: marked({}) }));
      assert.deepEqual([remove, warnings], [['PoolRemoved'], ['NodePool general PruneGuardIgnored']]);
    });

    it('keeps the template of one that left Git earlier', () => {
      const { deleted, warnings } = outcome(
        plan(next, live({ ...guard, ...source }), { base: [template(), ...next] }),
      );
      assert.deepEqual([deleted, warnings], [[], ['NodeTemplate default PruneDisabled']]);
    });

    it('deletes it if the guard has not reached the cluster, or Flux or Argo CD applies the pool', () => {
      for (const annotations of [source, guard])
        assert.deepEqual(outcome(plan(next, live(annotations), { base: marked(guard) })), {
          remove: ['PoolRemoved'],
          deleted: ['default', 'general'],
          warnings: ['NodePool general PruneGuardIgnored'],
        });
    });
  });

  describe('that removes a pool', () => {
    const withPolicy = (deletionPolicy: string) => [
      template(),
      pool('general', { ...small, deletionPolicy }),
    ];
    const next = [template(), pool('next', small)];
    const live = (policy: string) => running(withPolicy(policy), pendingPod('web-0', { cpu: '1500m' }));
    const outcome = ({ remove, warnings }: Plan) => ({
      remove: remove.map(({ reason }) => reason),
      warnings: warnings.map(({ reason }) => reason).filter((reason) => reason.startsWith('DeletionPolicy')),
    });

    for (const [inCluster, inBase, remove, warnings] of [
      ['Drain', 'Orphan', ['PoolRemoved'], ['DeletionPolicyDiffers']],
      ['Orphan', 'Drain', [], ['DeletionPolicyDiffers']],
      ['Drain', 'Drain', ['PoolRemoved'], []],
      ['Orphan', 'Orphan', [], []],
    ] as const)
      it(`goes by ${inCluster} in the cluster when the base has ${inBase}`, () => {
        const result = plan(next, live(inCluster), { base: withPolicy(inBase) });
        assert.deepEqual(outcome(result), { remove, warnings });
      });

    it('names both policies, and what to wait for', () => {
      const { warnings } = plan(next, live('Drain'), { base: withPolicy('Orphan') });
      const { object, message } = warnings.find(({ reason }) => reason === 'DeletionPolicyDiffers')!;
      assert.equal(object, `NodePool ${pool().metadata.name}`);
      assert.match(message, /Orphan in the base, but Drain in the cluster.*machines end.*wait until/);
    });

    it('says nothing of a pool that stays', () => {
      const base = withPolicy('Orphan');
      const result = plan(base, live('Drain'), { base });
      assert.deepEqual([outcome(result), result.edits], [{ remove: [], warnings: [] }, []]);
    });

    it('warns that Orphan is unconfirmed when the live pool was not read', () => {
      const base = withPolicy('Orphan');
      const dump = live('Drain').filter(({ kind }) => kind !== 'NodePool');
      const noCluster = preview({ proposal: manifests(next), base: manifests(base), now });
      for (const result of [plan(next, dump, { base }), noCluster])
        assert.deepEqual(outcome(result).warnings, ['DeletionPolicyUnconfirmed']);
    });
  });

  it('warns of a kind that a dump needs and lacks', () => {
    const missing = (objects) =>
      plan(bigger, objects)
        .warnings.filter(({ reason }) => reason === 'KindMissing')
        .map(({ message }) => /no (\w+)/.exec(message)![1]);
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
    assert.deepEqual(missing(cluster), ['PodDisruptionBudget']);
    assert.deepEqual(missing(cluster.filter(({ kind }) => kind !== 'Pod')), ['Pod']);
    assert.deepEqual(missing([pendingPod('db-0', { cpu: '100m', volumes })]), ['PersistentVolumeClaim']);
    assert.deepEqual(missing([pendingPod('web-0', { cpu: '100m' })]), []);
  });

  it('is the same from a snapshot file, which holds no secret', () => {
    const secretive = pendingPod('late-0', { cpu: '1500m' });
    Object.assign(secretive.spec.containers[0]!, {
      image: 'hunter2',
      command: ['hunter2'],
      env: [{ name: 'A', value: 'hunter2' }],
    });
    const stray = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'app' },
      data: { json: 'hunter2' },
    };
    const definitions = [template('default', { userData: 'hunter2' }), pool('general', small)];
    const objects = [...running(definitions, pendingPod('web-0', { cpu: '1500m' })), secretive, stray];
    const writer = new SnapshotWriter();
    new LoadedSnapshot((object) => writer.add(object)).add('dump.json', objects);
    const text = [...writer.text({ time: now, complete: false })].join('');
    assert.doesNotMatch(text, /hunter2/);
    for (const proposal of [definitions, bigger])
      assert.deepEqual(
        { ...plan(proposal, [JSON.parse(text)]), snapshotTime: undefined },
        plan(proposal, objects),
      );
    assert.throws(() => plan(pools, [{ ...JSON.parse(text), version: 2 }]), /has version 2.*upgrade/);
  });

  describe('with workloads to add', () => {
    const { spec } = pendingPod('x', { cpu: '100m' });
    const workload = (kind, name, more = {}) => ({
      apiVersion: kind.endsWith('Job') ? 'batch/v1' : 'apps/v1',
      kind,
      metadata: { name },
      spec: { template: { spec }, ...more },
    });
    const placed = ({ launch, fits }) =>
      [...launch.flatMap(({ pods }) => pods), ...fits.map(({ pod }) => pod)]
        .sort()
        .join(' ')
        .replaceAll('default/', '');

    it('makes the pods that each controller would', () => {
      const add = [
        workload('Deployment', 'api', { replicas: 2 }),
        workload('Deployment', 'idle', { replicas: 0 }),
        workload('StatefulSet', 'db', { ordinals: { start: 5 } }),
        workload('Job', 'job', { parallelism: 9, completions: 2 }),
        workload('Job', 'held', { suspend: true }),
        workload('CronJob', 'cron', { jobTemplate: workload('Job', '') }),
        { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'bare' }, spec },
        { ...workload('Job', 'foreign'), apiVersion: 'batch.volcano.sh/v1alpha1' },
      ];
      const result = plan(pools, cluster, { add });
      assert.equal(placed(result), 'api-0 api-1 bare cron-0 db-5 job-0 job-1');
      assert.deepEqual(result.cost, { before: 0.1, after: 0.2, withoutChange: 0.1 });
    });

    it("follows a claim template to its class's zone", () => {
      const zonal = {
        kind: 'StorageClass',
        metadata: { name: 'zonal' },
        provisioner: 'ebs.csi.aws.com',
        volumeBindingMode: 'WaitForFirstConsumer',
        allowedTopologies: [{ matchLabelExpressions: [{ key: labels.zone, values: ['local-c'] }] }],
      };
      const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: { storageClassName: 'zonal' } }];
      const { launch } = plan(pools, [], {
        add: [workload('StatefulSet', 'db', { volumeClaimTemplates }), zonal],
      });
      assert.deepEqual(
        launch.map(({ zone }) => zone),
        ['local-c'],
      );
    });

    it('adds only the missing replicas of a workload that runs', () => {
      const result = plan(pools, cluster, { add: [workload('ReplicaSet', 'web', { replicas: 2 })] });
      assert.deepEqual([placed(result), result.warnings[0]!.reason], ['web-1', 'AlreadyRuns']);
    });

    it('names the field at fault, and refuses too many pods', () => {
      const containers = [{ name: 'a', resources: { requests: { memory: '4GB' } } }];
      const faults: [object, RegExp][] = [
        [{ replicas: 'three' }, /release.yaml: Deployment a: spec.replicas cannot be "three"/],
        [{ replicas: 1e9 }, /limit of 200000 pods/],
        [{ template: undefined }, /spec.template is missing/],
        [
          { template: { spec: { containers } } },
          /spec.template.spec.containers\[0\].resources.requests.memory: "4GB"/,
        ],
      ];
      for (const [more, message] of faults)
        assert.throws(() => plan(pools, [], { add: [workload('Deployment', 'a', more)] }), message);
    });
  });
});
