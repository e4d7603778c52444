import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { ClusterPolicy } from '../../crds/index.js';
import { CustomResourceDefinition, Deployment } from '../../operator/sdk/index.js';
import { bin, neutralEnv, runCli } from '../support/cli.js';
import { policy } from '../support/objects/index.js';
import { onlyType, storyPool, storyTemplate, workload } from '../support/objects/stories.js';
import { conditionOf, patience, until, useOperator } from '../support/operator.js';

describe('the ClusterPolicy, and what goes with it', function () {
  this.timeout(patience);
  const rig = useOperator();
  const env = () => ({ KUBECONFIG: rig.sandbox.kubeconfig });
  const cli = (line) => runCli(line.split(' '), { env: env() });
  const poolWith = (spec = {}) => [
    storyTemplate('web'),
    storyPool('web', { requirements: onlyType('general.small'), ...spec }),
  ];
  const prices = [{ adjust: '-50%' }];

  it('is synced from Git, limits the cluster in dollars, and reports what it costs', async () => {
    await rig.commit({
      'web.yaml': poolWith(),
      'policy.yaml': [policy({ limits: { hourlyCost: 0.12 }, prices })],
    });
    await rig.client.create(Deployment, workload('web', { replicas: 3, cpu: '1500m' }));
    await until(async () => {
      const object = await rig.client.get(ClusterPolicy, 'default');
      assert.deepEqual(
        [object.status.nodes, object.status.hourlyCost, conditionOf(object, 'Ready').status],
        [2, 0.1, 'True'],
      );
      assert.equal((await rig.pods('web')).filter(({ spec }) => spec.nodeName).length, 2);
    });
    const { hourlyCost, rows } = JSON.parse((await cli('cost --by workload -o json')).stdout);
    assert.deepEqual([hourlyCost, rows[0].name], [0.1, 'Deployment default/web']);
    assert.match((await cli('top')).stdout, /^2 nodes, \$0.10\/h .*, 1 pending\n/);
  });

  it('shows in top on a terminal as it changes, and gives the screen back', async () => {
    const top = spawn(
      'script',
      ['-qec', `stty cols 100 rows 20; "${process.execPath}" "${bin}" top`, '/dev/null'],
      {
        env: { ...process.env, ...neutralEnv, ...env(), TERM: 'xterm', NO_COLOR: '1' },
      },
    );
    let shown = '';
    top.stdout.setEncoding('utf8').on('data', (text) => (shown += text));
    const ended = new Promise((resolve) => top.on('close', resolve));
    try {
      await until(() => shown.includes('1 pending'));
      await rig.commit({ 'policy.yaml': [policy({ prices })] });
      await until(() => /3 nodes, \$0.15\/h .*, 0 pending/.test(shown));
    } finally {
      top.stdin.write('q');
    }
    assert.deepEqual([await ended, shown.endsWith('\x1b[?1049l')], [0, true]);
  });

  it('is refused by the API server under another name', async () => {
    await assert.rejects(
      rig.client.create(ClusterPolicy, { ...policy(), metadata: { name: 'b' } }),
      /must be default/,
    );
  });

  it('lets a pool sleep through evictions, until it is woken', async () => {
    const start = new Date(Date.now() - 60_000);
    const schedules = [
      {
        name: 'night',
        schedule: `${start.getUTCMinutes()} ${start.getUTCHours()} * * *`,
        duration: '1h',
        sleep: true,
      },
    ];
    await rig.commit({ 'web.yaml': poolWith({ schedules, disruption: { budgets: [{ nodes: '100%' }] } }) });
    await until(async () => (await rig.machines('web')).length === 0);
    await until(async () =>
      assert.deepEqual(
        (await rig.departures('web')).map(({ went }) => went.reason),
        Array(3).fill('Asleep'),
      ),
    );
    assert.match((await cli('wake web')).stdout, /^The pool web wakes/);
    await rig.running('web', 3);
    assert.match((await cli('wake web')).stdout, /awake already/);
  });

  it('is done without where its CRD is missing, and only a commit that has one is refused', async () => {
    await rig.commit({ 'policy.yaml': null });
    await rig.gone(ClusterPolicy, 'default');
    await rig.stop();
    const crd = await rig.client.get(CustomResourceDefinition, 'clusterpolicies.poolwright.dev');
    await rig.client.delete(CustomResourceDefinition, crd);
    await rig.gone(CustomResourceDefinition, crd.metadata.name);
    await rig.start();
    await rig.commit({ 'web.yaml': poolWith({ minNodes: 4 }) });
    await until(async () => (await rig.machines('web')).length === 4);
    const { stdout, stderr } = await cli('cost -o json');
    assert.deepEqual([JSON.parse(stdout).hourlyCost, stderr], [0.4, '']);
    const { message } = await rig.commit({ 'policy.yaml': [policy({ prices })] }, 'Rejected');
    assert.match(message, /policy\.yaml:1:1: the cluster does not serve the kind ClusterPolicy; install/);
  });
});
