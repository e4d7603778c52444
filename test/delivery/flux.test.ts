// The examples and docs/argocd-flux.md under the real Flux controllers.
import assert from 'node:assert/strict';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { conditionOf, until } from '../support/operator.js';
import { useStage } from './stage.js';
import { poolOf, sized, tellStory } from './story.js';
import { folderOf } from './tools.js';

const namespace = 'flux-system';
const groups = {
  gitrepositories: 'source.toolkit.fluxcd.io/v1',
  kustomizations: 'kustomize.toolkit.fluxcd.io/v1',
  helmreleases: 'helm.toolkit.fluxcd.io/v2',
};

describe('under Flux', function () {
  this.timeout(600_000);
  const stage = useStage();
  const read = (plural: string, name: string) =>
    stage.client.request({ path: `/apis/${groups[plural]}/namespaces/${namespace}/${plural}/${name}` });
  const flux = (...args: string[]) => stage.kubectl([...args, '--namespace', namespace]);
  /** The Kustomizations that exist. */
  const applied = new Set<string>();
  let head: string;

  async function add(objects) {
    await stage.kubectl(['apply'], objects);
    for (const { kind, metadata } of objects) if (kind === 'Kustomization') applied.add(metadata.name);
  }
  const reads = (name: string, status: string, message = /./) =>
    until(async () => {
      const object = await read('kustomizations', name);
      const ready = conditionOf(object, 'Ready');
      assert.deepEqual(
        [ready?.status, object.status.lastAttemptedRevision],
        [status, `main@sha1:${head}`],
        `${name}: ${ready?.message}`,
      );
      assert.match(ready.message, message);
    });

  before(async () => {
    const programs = folderOf('flux');
    await stage.prepareFor(namespace, join(programs, 'crds'));
    const storage = join(stage.dir, 'storage');
    mkdirSync(storage);
    for (const [index, name] of ['source', 'kustomize', 'helm'].entries()) {
      const own =
        name === 'source'
          ? [
              `--storage-path=${storage}`,
              '--storage-addr=127.0.0.1:9090',
              '--storage-adv-addr=127.0.0.1:9090',
            ]
          : ['--requeue-dependency=5s'];
      const ports = [`--health-addr=127.0.0.1:${9440 + index}`, `--metrics-addr=127.0.0.1:${9450 + index}`];
      stage.start(name, join(programs, `${name}-controller`), [...own, ...ports], {
        RUNTIME_NAMESPACE: namespace,
      });
    }
  });

  const tool = {
    async install() {
      await add(stage.example('flux/operator.yaml'));
      await until(async () => {
        const ready = conditionOf(await read('helmreleases', 'poolwright'), 'Ready');
        assert.equal(ready?.status, 'True', ready?.message);
      });
    },
    adopt: () => add(stage.example('flux/pools.yaml')),
    async push(pools, prod) {
      head = stage.commit({ pools, empty: [], prod: prod ?? [] });
      if (applied.size === 0) return;
      await flux('annotate', '--overwrite', 'gitrepository/pools', `reconcile.fluxcd.io/requestedAt=${head}`);
      if (prod?.length > 0 && !applied.has('prod')) {
        const [, first] = stage.example('flux/pools.yaml');
        const second = {
          ...first,
          metadata: { name: 'prod', namespace },
          spec: { ...first.spec, path: './prod', dependsOn: [{ name: 'pools-rolled-out' }] },
        };
        await add([...stage.example('flux/rolled-out.yaml'), second]);
      }
      if (prod?.length === 0) {
        await tool.healthy();
        await flux('delete', 'kustomization/prod');
        applied.delete('prod');
      }
    },
    async healthy() {
      for (const name of applied) await reads(name, 'True');
    },
    failed: (message) => reads('pools', 'False', message),
    remove: (what) => flux('delete', what === 'pools' ? 'kustomization/pools' : 'helmrelease/poolwright'),
  };

  tellStory(stage, tool, ({ general, rolledOut, assertReplaced }) => {
    it('leaves an undo in force, which fails the wait for the roll until the revert', async () => {
      const before = await stage.nodes('general');
      await tool.push([sized('general', 50), poolOf('general')]);
      await tool.healthy();
      await assertReplaced('general', before);
      await stage.poolwright('rollout', 'undo', 'general');
      await tool.push([sized('general', 50), poolOf('general', { weight: 2 })]);
      await reads('pools', 'True');
      await reads('pools-rolled-out', 'False', /NodePool\/general status: 'Failed'/);
      await tool.push(general(40));
      await tool.healthy();
      await rolledOut('general');
      await flux('delete', 'kustomization/pools-rolled-out');
      applied.delete('pools-rolled-out');
    });
  });
});
