import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { instanceTypeOf } from '../../operator/cloud/cluster-api/instance-type.js';
import { renderChart } from '../support/chart.js';
import { runCli, useFolders } from '../support/cli.js';
import { pool } from '../support/objects/index.js';

const guide = readFileSync('docs/cluster-api.md', 'utf8');
const [values, deployment, template] = [...guide.matchAll(/```yaml\n(.*?)```/gs)].map(([, text]) => text);

describe('the Cluster API guide', function () {
  this.timeout(15 * 60_000); // The first run on a machine installs Helm.
  const folder = useFolders();

  it('has a template that plans a node of its MachineDeployment, and takes no tags', async () => {
    const instanceTypes = [instanceTypeOf(parse(deployment), {}, {})];
    const cwd = folder({
      'pools.yaml': `${template}---\n${JSON.stringify(pool('general', { minNodes: 1 }))}`,
      'bad.yaml': `${template}  tags: { team: web }\n`,
      'catalog.json': JSON.stringify({ apiVersion: 'poolwright.dev/v1', kind: 'Catalog', instanceTypes }),
    });
    const { stdout } = await runCli(['plan', 'pools.yaml', '--snapshot', 'catalog.json', '-o', 'json'], {
      cwd,
    });
    assert.deepEqual(
      JSON.parse(stdout).launch.map((it) => [it.instanceType, it.zone, it.price]),
      [['prod-large', 'default', 0.31]],
    );
    for (const command of ['validate', 'plan'])
      assert.match(
        (await runCli([command, 'bad.yaml'], { cwd })).stderr,
        /bad.yaml:9:.*tags does nothing with clusterApi.*infrastructure template/s,
      );
  });

  it('has values for a cluster that manages itself, and for one that another manages', async () => {
    const given = parse(values);
    const rendered = async (more = {}) => {
      const all = await renderChart({ ...given, clusterApi: { ...given.clusterApi, ...more } });
      const { containers, volumes } = all.find(({ kind }) => kind === 'Deployment').spec.template.spec;
      const hasRole = all.some(({ kind, metadata }) => kind === 'Role' && metadata.namespace === 'clusters');
      return [
        containers[0].args.filter((it) => /^--(cl|man)/.test(it)),
        volumes.flatMap(({ secret }) => secret?.secretName ?? []),
        hasRole,
      ];
    };
    const flags = ['--cloud=cluster-api', '--cluster-name=prod', '--cluster-namespace=clusters'];
    assert.deepEqual(await rendered(), [flags, [], true]);
    assert.deepEqual(await rendered({ kubeconfigSecret: 'management' }), [
      [...flags, '--management-kubeconfig=/var/run/management/value'],
      ['management'],
      false,
    ]);
    await assert.rejects(renderChart({ cloud: 'cluster-api' }), /needs the cluster's own name/);
    await assert.rejects(renderChart({ clusterApi: given.clusterApi }), /are for cloud: cluster-api/);
  });

  it("leaves the chart open to a provider of one's own", async () => {
    const all = await renderChart({ cloud: 'external', clusterName: 'prod', external: { name: 'folder' } });
    assert.ok(
      all
        .find(({ kind }) => kind === 'Deployment')
        .spec.template.spec.containers[0].args.includes('--cloud=folder'),
    );
    await assert.rejects(renderChart({ cloud: 'external', clusterName: 'prod' }), /external.name/);
  });
});
