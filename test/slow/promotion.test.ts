// Changes that wait for evidence, on a real control plane and a real Prometheus.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse, stringify } from 'yaml';
import { NodePool, NodeTemplate } from '../../crds/index.js';
import { localCloudConfigMap } from '../../operator/cloud/local/config.js';
import { prometheusAt } from '../../operator/controllers/index.js';
import { queriesOf } from '../../operator/planner/rollout/analysis.js';
import { freePort } from '../../operator/sandbox/ports.js';
import { ConfigMap, Deployment, Node } from '../../operator/sdk/index.js';
import { runCli, useFolders } from '../support/cli.js';
import { onlyType, storyPool, storyTemplate, workload } from '../support/objects/stories.js';
import {
  conditionOf,
  nameOf,
  namespace,
  patience,
  until,
  useOperator,
  useStories,
} from '../support/operator.js';
import { usePrometheus } from '../support/prometheus.js';

const small = { requirements: onlyType('general.small') };
const disk = (size) => ({ disks: [{ size }] });
const { signal } = new AbortController();

describe('promotion', function () {
  this.timeout(patience);
  // Nodes with a disk of 40Gi give errors, and those with one of 50Gi are not scraped.
  const prometheus = usePrometheus(async () => {
    const errors = { '40Gi': 0.5, '50Gi': undefined };
    const lines = (await rig.client.list(Node)).flatMap(({ metadata, status }) => {
      const size = status.capacity['ephemeral-storage'];
      const value = size in errors ? errors[size] : 0;
      return value === undefined ? [] : `errors{node="${metadata.name}"} ${value}\n`;
    });
    return `${lines.join('')}named{node="a.b"} 1\nnamed{node="axb"} 2\nnamed{node="c"} 3\nnamed{node="cc"} 4\n`;
  });
  const ask = (query, given = signal) => prometheusAt(prometheus.url)(query, given);
  const rig = useOperator({ prometheus: ask });
  const folder = useFolders();
  const story = useStories();
  const cli = (args, cwd?) => runCli(args, { cwd, env: { KUBECONFIG: rig.sandbox.kubeconfig } });
  const commit = (name, templateSpec = {}, poolSpec = {}) =>
    rig.commit({
      [`${name}.yaml`]: [storyTemplate(name, templateSpec), storyPool(name, { ...small, ...poolSpec })],
    });
  async function run(pool, replicas) {
    await rig.client.create(Deployment, workload(pool, { replicas, cpu: '1500m' }));
    await rig.running(pool, replicas);
    assert.equal((await cli(['rollout', 'status', pool, '--proved', '--timeout=4m'])).code, 0);
  }
  const disksOf = async (pool) =>
    (await rig.nodes(pool)).map(({ status }) => status.capacity['ephemeral-storage']).sort();

  story(
    'lets Prometheus pass a revision, fail one at the cost of a node, and hold one that it has no data on',
    async () => {
      const analysis = [{ name: 'errors', query: 'max(errors{node=~"$nodes"})', max: 0.1 }];
      const spec = { rollout: { soak: '4s', analysis } };
      await commit('judged', {}, spec);
      await run('judged', 2);
      await commit('judged', disk('30Gi'), spec);
      await rig.rolledOut('judged');

      await commit('judged', disk('40Gi'), spec);
      assert.match(
        (await rig.poolHas('judged', 'Stalled')).message,
        /^AnalysisFailed: the analysis errors gave 0.5/,
      );
      await until(async () => assert.deepEqual(await disksOf('judged'), ['30Gi', '30Gi']));

      await commit('judged', disk('50Gi'), { rollout: { ...spec.rollout, progressDeadline: '10s' } });
      await until(async () =>
        assert.match((await rig.poolHas('judged', 'Stalled')).message, /the analysis errors gave no data/),
      );
      assert.deepEqual(await disksOf('judged'), ['30Gi', '50Gi']);
    },
  );

  story(
    'rolls a pool only after another has proved the template, and promotes that to other files',
    async () => {
      const files = (templateSpec, paused = false) => ({
        'ordered.yaml': [
          storyTemplate('staging', templateSpec),
          storyPool('staging', { ...small, rollout: { paused } }),
          storyPool('production', {
            ...small,
            templateRef: { name: 'staging' },
            rollout: { after: ['staging'] },
          }),
        ],
      });
      const version = (it) => ({ image: { version: it } });
      await rig.commit(files(version('v1')));
      await Promise.all([run('staging', 1), run('production', 2)]);
      const before = (await rig.nodes('production')).map(nameOf);

      await rig.commit(files(version('v2'), true));
      await until(async () =>
        assert.match(
          (await rig.poolHas('production', 'RolledOut', 'False')).message,
          /pool staging has proved it/,
        ),
      );
      for (const flags of [[], ['--proved']]) {
        const { code, stdout } = await cli(['rollout', 'status', 'production', '--watch=false', ...flags]);
        assert.deepEqual([code, /only once the pool staging/.test(stdout)], [2, true], stdout);
      }
      const yamlOf = (objects) => objects.map((each) => stringify(each)).join('---\n');
      const elsewhere = (it) => yamlOf(files(version(it))['ordered.yaml']);
      const dir = folder({ 'old.yaml': elsewhere('v1'), 'new.yaml': elsewhere('v2') });
      async function gate() {
        await cli(['snapshot', '--file', 'staging.json'], dir);
        return (
          await runCli(['plan', 'new.yaml', '--base-path', 'old.yaml', '--require-proved', 'staging.json'], {
            cwd: dir,
          })
        ).code;
      }
      assert.equal(await gate(), 3);
      assert.deepEqual((await rig.nodes('production')).map(nameOf), before);

      await rig.commit(files(version('v2')));
      assert.equal((await cli(['rollout', 'status', 'production', '--timeout=4m'])).code, 0);
      assert.deepEqual(
        (await rig.machines('production')).map(({ spec }) => spec.image),
        ['al2023-v2-amd64', 'al2023-v2-amd64'],
      );
      assert.equal(await gate(), 0);
      await runCli(['promote', 'old.yaml', '--from', 'staging.json'], { cwd: dir });
      assert.equal(readFileSync(join(dir, 'old.yaml'), 'utf8'), elsewhere('v2'));
    },
  );

  story('makes an upgrade of the nodes a commit, and refuses one beyond the control plane', async () => {
    const at = (kubernetesVersion) => ({ image: { version: 'v1', kubernetesVersion } });
    await commit('upgrade', at('1.33'));
    await run('upgrade', 1);
    const dir = folder({ 'pools.yaml': stringify(storyTemplate('upgrade', at('1.99'))) });
    assert.match(
      (await cli(['plan', 'pools.yaml'], dir)).stderr,
      /1\.99 is newer than the control plane's 1\.\d+; upgrade/,
    );
    await commit('upgrade', at('1.99'));
    assert.equal((await rig.poolHas('upgrade', 'Stalled')).reason, 'TemplateRejected');
    assert.equal(await rig.launches('upgrade'), 1);
    await commit('upgrade', at('1.34'));
    await rig.rolledOut('upgrade');
    await until(async () =>
      assert.deepEqual(
        (await rig.machines('upgrade')).map(({ spec }) => spec.image),
        ['al2023-1.34-v1-amd64'],
      ),
    );
  });

  it('follows a newer image once it has aged, across a restart, and with no further cause to look', async () => {
    await commit('aging', { image: { minAge: '20s' } }, { rollout: { followImage: true } });
    await run('aging', 1);
    await rig.client.apply(ConfigMap, {
      metadata: { name: localCloudConfigMap, namespace },
      data: { latest: 'v2' },
    });
    rig.tick('images');
    const seenAt = await until(async () => {
      const { images, since } = (await rig.client.get(NodeTemplate, 'aging')).status.imageHistory.at(-1);
      assert.equal(images.amd64, 'al2023-v2-amd64');
      return Date.parse(since);
    });
    await sleep(1000);
    await rig.stop();
    await rig.start();
    const followed = async () =>
      (await rig.machines('aging')).find((it) => it.spec.image === 'al2023-v2-amd64');
    await until(async () => assert.ok(await followed()));
    const { spec } = await followed();
    assert.ok(Date.parse(spec.launchedAt) >= seenAt + 20_000);
    assert.equal(
      Date.parse((await rig.client.get(NodeTemplate, 'aging')).status.imageHistory.at(-1).since),
      seenAt,
    );
    await until(
      async () => conditionOf(await rig.client.get(NodePool, 'aging'), 'ImageCurrent').status === 'True',
    );
  });

  describe('a query', () => {
    const filled = (query, ...names) => {
      const pool = { spec: { rollout: { soak: '1m', analysis: [{ name: 'a', query, max: 1 }] } } };
      return queriesOf(pool, [{ id: 'trial', kind: 'canary', holding: names.map((name) => ({ name })) }])[0]
        .text;
    };

    it('matches exactly the nodes of the trial, in each kind of string', async () => {
      for (const quote of ['"', "'", '`'])
        await until(async () =>
          assert.deepEqual(
            (await ask(filled(`sort(named{node=~${quote}$nodes${quote}})`, 'a.b', 'c'))).values,
            [1, 3],
          ),
        );
    });

    it('is one that Prometheus takes, where the guide shows one', async () => {
      const [, block] = /```yaml\n((?:(?!```)[^])*analysis:[^]*?)```/.exec(
        readFileSync('docs/promotion.md', 'utf8'),
      );
      for (const { query } of parse(block).spec.rollout.analysis)
        assert.equal((await ask(filled(query, 'a'))).error, undefined);
    });

    it('gives scalars, infinities and NaN as they are', async () => {
      const values = await Promise.all(
        ['1 + 1', 'vector(1/0)', '-1/0', '0/0', 'absent_metric'].map(async (it) => (await ask(it)).values),
      );
      assert.deepEqual(values, [[2], [Infinity], [-Infinity], [NaN], []]);
    });

    it('has no values, and says why, if it is wrong or cannot be asked', async () => {
      const at = async (change) => prometheusAt(Object.assign(new URL(prometheus.url), change))('1', signal);
      for (const [answer, cause] of [
        [await ask('sum('), /parse error/],
        [await ask('named[1m]'), /no instant vector/],
        [await at({ pathname: '/wrong' }), /HTTP 404 and no JSON/],
        [await at({ port: await freePort() }), /ECONNREFUSED/],
      ]) {
        assert.deepEqual(answer.values, []);
        assert.match(answer.error, cause);
      }
    });

    it('is asked only at an address that holds no password', async () => {
      const { code, stderr } = await runCli([
        'run',
        '--cloud',
        'local',
        '--prometheus-url',
        'http://me:hunter2@127.0.0.1:1',
      ]);
      assert.deepEqual([code, /holds credentials/.test(stderr), /hunter2/.test(stderr)], [1, true, false]);
    });
  });
});
