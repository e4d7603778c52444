// Pools applied by another tool, played by kubectl, and each status that results as kstatus, Argo CD and Flux read it.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { stringify } from 'yaml';
import { annotations, apiVersion, GitSource, NodeClaim, NodePool, NodeTemplate } from '../../crds/index.js';
import { Deployment, type Kind } from '../../operator/sdk/index.js';
import { objectsIn } from '../support/chart.js';
import { argoHealth, fluxObjections, kstatus } from '../support/health.js';
import { storyPool, storyTemplate, workload } from '../support/objects/stories.js';
import { conditionOf, patience, until, useOperator, useStories } from '../support/operator.js';
import { runProgram } from '../support/programs.js';

const noted = (object, notes: object) => ({
  ...object,
  metadata: { ...object.metadata, annotations: notes },
});
const atCommit = (object, commit: string) => noted(object, { [annotations.commit]: commit });

describe('Argo CD and Flux', function () {
  this.timeout(patience);
  const rig = useOperator();
  const kubectl = (line: string, ...objects: object[]) =>
    runProgram('kubectl', [...line.split(' '), '-f', '-'], {
      kubeconfig: rig.sandbox.kubeconfig,
      input: objects.map((it) => stringify(it)).join('---\n'),
    });
  const apply = (...objects: object[]) => kubectl('apply --server-side', ...objects);
  /** Waits for that reason on Ready, at the present generation, and checks the verdict then. */
  async function reads(kind: Kind, name: string, reason: string, verdict: string) {
    const object = await until(async () => {
      const found = await rig.client.get<NodePool>(kind as never, name);
      assert.deepEqual(
        [conditionOf(found, 'Ready')?.reason, found.status.observedGeneration],
        [reason, found.metadata.generation],
      );
      return found;
    });
    assert.equal(kstatus(object), verdict);
    return object;
  }

  let watches: (() => Promise<(readonly object[])[]>)[];
  let recorded;
  /** Every version of every object since the start. */
  const states = async () =>
    (recorded ??= [...new Set((await Promise.all(watches.map((end) => end()))).flat(2))]);
  before(async function () {
    this.timeout(15 * 60_000); // The first run on a machine installs the programs.
    await runProgram('kubectl', ['version', '--client']);
    await argoHealth([]);
    watches = await Promise.all(
      [NodeTemplate, NodePool, NodeClaim, GitSource].map((kind) => rig.watch(kind, {}, (all) => all)),
    );
  });
  const story = useStories();

  story('waits, and never fails, for a pool that comes before its template', async () => {
    await apply(storyPool('early'));
    await reads(NodePool, 'early', 'TemplateMissing', 'InProgress');
    await apply(storyTemplate('early'));
    await reads(NodePool, 'early', 'Ready', 'Current');
    await reads(NodeTemplate, 'early', 'Reconciled', 'Current');

    await rig.client.delete(NodeTemplate, 'early');
    await reads(NodeTemplate, 'early', 'InUse', 'Terminating');
    await rig.client.delete(NodePool, 'early');
    await rig.gone(NodeTemplate, 'early');
  });

  story('fails a pool whose template has not come within a minute', async () => {
    await apply(storyPool('mistyped'));
    await reads(NodePool, 'mistyped', 'TemplateMissing', 'InProgress');
    await rig.poolHas('mistyped', 'Stalled');
    await apply(storyTemplate('mistyped'));
    await reads(NodePool, 'mistyped', 'Ready', 'Current');
  });

  story('fails a pool with a bad time zone, which still serves', async () => {
    const windows = [{ schedule: '0 22 * * *', duration: '1h', timeZone: 'Europe/Berln' }];
    await apply(storyTemplate('zoned'), storyPool('zoned', { disruption: { windows } }));
    await rig.client.create(Deployment, workload('zoned'));
    await rig.running('zoned', 1);
    await reads(NodePool, 'zoned', 'InvalidSpec', 'Failed');
  });

  story('takes a template before its pool, and fails both while the cloud rejects it', async () => {
    await apply(storyTemplate('late'));
    await reads(NodeTemplate, 'late', 'Reconciled', 'Current');
    await apply(storyPool('late'));
    await reads(NodePool, 'late', 'Ready', 'Current');
    await apply(storyTemplate('late', { image: { family: 'custom', ids: {} } }));
    await until(async () => {
      const both = [await rig.client.get(NodeTemplate, 'late'), await rig.client.get(NodePool, 'late')];
      assert.deepEqual(both.map(kstatus), ['Failed', 'Failed']);
    });
    await apply(storyTemplate('late'));
    await reads(NodePool, 'late', 'Ready', 'Current');
    await reads(NodeTemplate, 'late', 'Reconciled', 'Current');
  });

  story('stays Current through a roll, whose nodes name the commit of the annotation', async () => {
    const rolled = (paused: boolean) =>
      noted(storyPool('rolled', { rollout: { paused } }), { 'poolwright.dev/wait-for-rollout': 'true' });
    const commits = async () =>
      (await rig.nodes('rolled')).map(({ metadata }) => metadata.annotations[annotations.commit]);
    await apply(rolled(true), atCommit(storyTemplate('rolled'), 'c1'));
    await rig.client.create(Deployment, workload('rolled'));
    await rig.running('rolled', 1);
    assert.deepEqual(await commits(), ['c1']);

    const next = storyTemplate('rolled', { disks: [{ size: '30Gi' }] });
    await apply(atCommit(next, 'c2'));
    // Once the template reads Current, its pool no longer claims to be rolled out.
    await reads(NodeTemplate, 'rolled', 'Reconciled', 'Current');
    assert.equal(conditionOf(await rig.client.get(NodePool, 'rolled'), 'RolledOut').status, 'False');
    await until(async () => (await rig.client.get(NodePool, 'rolled')).status.phase === 'Paused');
    const awaited = async () => conditionOf(await rig.client.get(NodeTemplate, 'rolled'), 'RolledOut').reason;
    await until(async () => assert.equal(await awaited(), 'Blocked'));
    await reads(NodePool, 'rolled', 'Ready', 'Current');

    await apply(rolled(false), atCommit(next, 'c3'));
    await rig.rolledOut('rolled');
    assert.deepEqual(await commits(), ['c2']);
    await until(async () => assert.equal(await awaited(), 'NoneAwaited'));
    assert.equal(await rig.launches('rolled'), 2);
  });

  story('fails a pool whose machines never join', async () => {
    await apply(
      storyTemplate('broken', { userData: 'fault: NeverJoins' }),
      storyPool('broken', { minNodes: 1, startup: { timeout: '2s' } }),
    );
    await until(async () =>
      ['CanaryFailed', 'BackingOff'].includes(
        conditionOf(await rig.client.get(NodePool, 'broken'), 'Ready')?.reason,
      ),
    );
    assert.notEqual(kstatus(await rig.client.get(NodePool, 'broken')), 'Current');
  });

  story('reads a GitSource that is synced, broken, cut off and suspended', async () => {
    await rig.commit({ 'a.yaml': [storyTemplate('synced')] });
    await reads(GitSource, 'pools', 'Synced', 'Current');
    await rig.commit({ 'a.yaml': 'kind: [' }, 'InvalidManifests');
    await reads(GitSource, 'pools', 'InvalidManifests', 'Failed');
    await rig.sync('FetchFailed', `${rig.repo.url}-gone`);
    await reads(GitSource, 'pools', 'FetchFailed', 'InProgress');
    await rig.client.patch(GitSource, 'pools', { spec: { suspend: true } });
    await reads(GitSource, 'pools', 'Suspended', 'Current');
  });

  for (const [name, mode] of [
    ['server', ' --server-side'],
    ['client', ''],
  ]) {
    story(`makes no diff and no new generation when applied again ${name}-side`, async () => {
      const objects = [
        storyTemplate(name, {
          disks: [{ size: '30720Mi' }, { device: '/dev/xvdb', size: '1Ti' }],
          kubelet: { maxPods: 58 },
          tags: {},
        }),
        storyPool(name, {
          requirements: [{ key: 'poolwright.dev/instance-cpu', operator: 'Gt', values: ['1'] }],
          startupTaints: [],
          weight: 0,
          limits: { cpu: 1000, memory: '4Ti' },
          disruption: { budgets: [{ nodes: '10%' }, { nodes: 0, schedule: '0 9 * * 1-5', duration: '8h' }] },
        }),
        { apiVersion, kind: 'GitSource', metadata: { name }, spec: { url: rig.repo.url, suspend: true } },
      ];
      await kubectl(`apply${mode}`, ...objects);
      await reads(NodePool, name, 'Ready', 'Current');
      await reads(NodeTemplate, name, 'Reconciled', 'Current');
      await reads(GitSource, name, 'Suspended', 'Current');
      // It compares two reads, between which a status may change.
      await until(async () => assert.equal(await kubectl(`diff${mode}`, ...objects), ''));
      const { items } = JSON.parse(await kubectl(`apply${mode} -o json`, ...objects));
      assert.deepEqual(
        items.map(({ metadata, spec }) => [metadata.generation, spec]),
        objects.map(({ spec }) => [1, spec]),
      );
    });
  }

  it('wrote only states on which kstatus, the checker of Flux and Argo CD agree', async () => {
    const all = await states();
    const argo = await argoHealth(all);
    const seen = new Set<string>();
    for (const [index, object] of all.entries()) {
      const [verdict, text] = [kstatus(object), JSON.stringify(object)];
      const { name } = object.metadata;
      const roll = conditionOf(object, 'RolledOut');
      const isPausedInGit = ['Paused', 'Blocked'].includes(roll?.reason);
      const isAwaited = name === 'rolled' && roll?.status === 'False';
      const current = !isAwaited ? 'Healthy' : isPausedInGit ? 'Degraded' : 'Progressing';
      assert.equal(
        argo[index].status,
        { Current: current, Failed: 'Degraded' }[verdict] ?? 'Progressing',
        text,
      );
      assert.deepEqual(fluxObjections(object), [], text);
      if (verdict === 'Current') assert.equal(conditionOf(object, 'Ready')?.status, 'True', text);
      if (verdict === 'Failed') assert.ok(!['early', 'rolled', 'server', 'client'].includes(name), text);
      seen.add(`${object.kind} ${verdict}`);
    }
    for (const kind of ['NodeTemplate', 'NodePool', 'NodeClaim', 'GitSource']) {
      // A GitSource has no finalizer, and a claim that fails is deleted at once.
      const verdicts = [
        'InProgress',
        'Current',
        ...(kind === 'NodeClaim' ? [] : ['Failed']),
        ...(kind === 'GitSource' ? [] : ['Terminating']),
      ];
      for (const verdict of verdicts) assert.ok(seen.has(`${kind} ${verdict}`), `no ${kind} was ${verdict}`);
    }
  });

  it("lets Flux wait for a roll, by the example's expressions in the API server's own CEL", async () => {
    const [{ failed, current }] = objectsIn(readFileSync('examples/flux/rolled-out.yaml', 'utf8'))[0].spec
      .healthCheckExprs;
    const policy = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: 'judge' } };
    const verdict = `(${failed}) ? 'Failed' : (${current}) ? 'Current' : 'InProgress'`;
    const rules = [
      {
        apiGroups: ['poolwright.dev'],
        apiVersions: ['v1'],
        operations: ['UPDATE'],
        resources: ['nodepools/status'],
        resourceNames: ['client'],
      },
    ];
    const validations = [
      { expression: 'false', messageExpression: `'verdict ' + [object.status].map(status, ${verdict})[0]` },
    ];
    await rig.stop();
    await apply(
      {
        ...policy,
        kind: 'ValidatingAdmissionPolicy',
        spec: { matchConstraints: { resourceRules: rules }, validations },
      },
      {
        ...policy,
        kind: 'ValidatingAdmissionPolicyBinding',
        spec: { policyName: 'judge', validationActions: ['Deny'] },
      },
    );
    const judge = ({ conditions }) =>
      rig.client.patchStatus(NodePool, 'client', { conditions }, { dryRun: true }).then(
        () => undefined,
        (error) => /verdict (\w+)/.exec(error.message)?.[1] ?? error.message,
      );

    // Flux compares the generations before it evaluates anything.
    const pools = (await states()).filter(
      ({ kind, metadata, status }) =>
        kind === 'NodePool' &&
        !metadata.deletionTimestamp &&
        status.observedGeneration === metadata.generation,
    );
    await until(async () => assert.match((await judge(pools[0].status)) ?? '', /^\w+$/));
    const outcomes = new Set<string>();
    for (const object of pools) {
      const plain = kstatus(object);
      const expected = plain === 'Current' && object.status.phase !== 'Current' ? 'InProgress' : plain;
      assert.equal(await judge(object.status), expected, JSON.stringify(object.status));
      outcomes.add(`${plain} as ${expected}`);
    }
    assert.deepEqual([...outcomes].sort(), [
      'Current as Current',
      'Current as InProgress',
      'Failed as Failed',
      'InProgress as InProgress',
    ]);
  });
});
