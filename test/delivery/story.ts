// The steps that both tools go through, in order, with the examples and by docs/argocd-flux.md.
import assert from 'node:assert/strict';
import { NodeClaim, NodePool, NodeTemplate } from '../../crds/index.js';
import { ControllerRevision, Deployment, Pod, PodDisruptionBudget } from '../../operator/sdk/index.js';
import { storyPool, storyTemplate, workload } from '../support/objects/stories.js';
import { conditionOf, nameOf, until } from '../support/operator.js';

export const noted = (object, annotations: object) => ({
  ...object,
  metadata: { ...object.metadata, annotations },
});
export const sized = (name: string, size: number) => storyTemplate(name, { disks: [{ size: `${size}Gi` }] });
export const broken = (name: string) => storyTemplate(name, { userData: 'fault: NeverJoins' });
export const poolOf = (name: string, spec = {}) => storyPool(name, { startup: { timeout: '10s' }, ...spec });

export interface Tool {
  /** Applies the example for the operator, and waits until the tool calls it healthy. */
  install(): Promise<unknown>;
  /** Applies the example for the pools. */
  adopt(): Promise<unknown>;
  /** Commits the pools, and tells the tool as a webhook would. With `prod`, that is a second environment, which waits for the roll of `general`. */
  push(pools: object[], prod?: object[]): Promise<unknown>;
  /** Waits until the newest commit is applied, in sync and healthy. */
  healthy(): Promise<unknown>;
  /** Waits until the tool reports a failure whose message matches. */
  failed(message: RegExp): Promise<unknown>;
  /** Deletes what `adopt` made, and then what `install` made, as a user would. */
  remove(what: 'pools' | 'operator'): Promise<unknown>;
}

/** `more` declares the tool's own steps. They begin and end with the template and pool `general` alone, at 40Gi. */
export function tellStory(stage, tool: Tool, more: (steps) => void) {
  const get = (kind, name: string) => stage.client.get(kind, name);
  const sizeOf = async (name: string) => (await get(NodeTemplate, name)).spec.disks?.[0].size;
  const serving = (app: string) =>
    until(async () => {
      const pods = await stage.client.list(Pod, { labelSelector: `app=${app}` });
      assert.deepEqual(
        pods.map((pod) => !pod.metadata.deletionTimestamp && conditionOf(pod, 'Ready')?.status),
        ['True', 'True'],
      );
    });
  const deploy = async (app: string) => (
    await stage.client.create(Deployment, workload(app, { replicas: 2 })),
    serving(app)
  );
  const rolledOut = (pool: string) => stage.poolwright('rollout', 'status', pool, '--timeout', '3m');
  async function assertReplaced(pool: string, before: string[]) {
    await rolledOut(pool);
    await until(async () =>
      assert.deepEqual(
        (await stage.nodes(pool)).filter((it) => before.includes(it)),
        [],
      ),
    );
  }
  const general = (size: number) => [sized('general', size), poolOf('general')];

  it('installs the chart', () => tool.install());

  it('applies the pools, which serve pods', async () => {
    await tool.push(general(20));
    await tool.adopt();
    await tool.healthy();
    await deploy('general');
    await tool.healthy();
  });

  it('rolls, and stays in sync', async () => {
    const before = await stage.nodes('general');
    await tool.push(general(30));
    await tool.healthy();
    await assertReplaced('general', before);
    await tool.healthy();
  });

  it('shows a bad template as a failure, and applies its revert, with no node lost', async () => {
    const before = await stage.nodes('general');
    await tool.push([broken('general'), poolOf('general')]);
    await tool.failed(/halted|Failed/);
    await tool.push(general(30));
    await tool.healthy();
    await until(async () => assert.deepEqual(await stage.nodes('general'), before));
  });

  it('changes production only once staging has rolled, even if the operator is late', async () => {
    const staging = poolOf('general', { rollout: { soak: '20s' } });
    await tool.push([sized('general', 30), staging], [sized('prod', 30), poolOf('prod')]);
    await tool.healthy();
    await deploy('prod');
    const [old, oldProd] = [await stage.nodes('general'), await stage.nodes('prod')];
    stage.delayOperator(7000);
    await tool.push([sized('general', 40), staging], [sized('prod', 40), poolOf('prod')]);
    await until(async () => assert.equal(await sizeOf('prod'), '40Gi'));
    assert.equal(conditionOf(await get(NodePool, 'general'), 'RolledOut').status, 'True');
    assert.deepEqual(
      (await stage.nodes('general')).filter((it) => old.includes(it)),
      [],
    );
    await tool.healthy();
    await assertReplaced('prod', oldProd);
  });

  it('keeps a template that fails in staging from production, and no revert waits behind it', async () => {
    const staging = poolOf('general', { rollout: { soak: '20s' } });
    const { generation } = (await get(NodeTemplate, 'prod')).metadata;
    stage.delayOperator(7000);
    await tool.push([broken('general'), staging], [broken('prod'), poolOf('prod')]);
    await tool.failed(/halted|Failed|blocked/);
    await tool.push([sized('general', 40), staging], [sized('prod', 40), poolOf('prod')]);
    await tool.healthy();
    assert.equal((await get(NodeTemplate, 'prod')).metadata.generation, generation);

    await stage.client.delete(Deployment, { metadata: { name: 'prod', namespace: 'default' } });
    await tool.push(general(40), []);
    await until(async () =>
      assert.deepEqual((await stage.client.list(NodeTemplate)).map(nameOf), ['general']),
    );
    await tool.healthy();
  });

  more({ general, sizeOf, rolledOut, assertReplaced });

  it('has a pruned pool taken back with its nodes, and goes on managing it', async () => {
    const before = await stage.nodes('general');
    const budget = {
      metadata: { name: 'general', namespace: 'default' },
      spec: { minAvailable: 2, selector: { matchLabels: { app: 'general' } } },
    };
    await stage.client.create(PodDisruptionBudget, budget);
    await tool.push([sized('general', 40)]);
    await until(async () => (await get(NodePool, 'general')).metadata.deletionTimestamp !== undefined);
    await tool.push(general(40));
    await stage.poolwright('restore', 'pool/general');
    await tool.healthy();
    await tool.push([sized('general', 40), poolOf('general', { weight: 5 })]);
    await tool.healthy();
    const { metadata, spec } = await get(NodePool, 'general');
    assert.deepEqual(
      [metadata.deletionTimestamp, spec.weight, await stage.nodes('general')],
      [undefined, 5, before],
    );
    await stage.client.delete(PodDisruptionBudget, budget);
  });

  it('renames a pool and its template, with the template in an earlier wave', async () => {
    const early = (template) => noted(template, { 'argocd.argoproj.io/sync-wave': '-1' });
    await tool.push([early(sized('general', 40)), poolOf('general')]);
    await tool.healthy();
    const { labels, taints } = poolOf('general').spec;
    await tool.push([early(sized('main', 40)), poolOf('main', { labels, taints })]);
    await until(async () => assert.equal(await get(NodeTemplate, 'general'), undefined));
    await tool.healthy();
    await serving('general');
    assert.deepEqual(
      [(await stage.client.list(NodePool)).map(nameOf), await stage.nodes('general')],
      [['main'], []],
    );
  });

  for (const what of ['pools', 'operator'] as const)
    it(`ends no node when what applies the ${what} is deleted`, async () => {
      const ours = async () => {
        const lists = await Promise.all(
          [NodeTemplate, NodePool, NodeClaim, ControllerRevision].map((kind) => stage.client.list(kind)),
        );
        return [
          await stage.nodes(),
          lists.map((list) => list.map(({ metadata }) => [metadata.uid, metadata.deletionTimestamp])),
        ];
      };
      const before = await ours();
      assert.ok(before.flat().every((it) => it.length > 0));
      await tool.remove(what);
      if (what === 'operator')
        await until(async () =>
          assert.deepEqual(await stage.client.list(Deployment, { namespace: 'poolwright' }), []),
        );
      assert.deepEqual(await ours(), before);
      await serving('general');
    });
}
