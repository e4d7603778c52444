import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { labels } from '../../crds/index.js';
import { readObjects } from '../../gitops/load/index.js';
import { Deployment, defineKind } from '../../operator/sdk/index.js';
import { runCli, useFolders } from '../support/cli.js';
import { eventually } from '../support/control-plane.js';
import { storyPool, storyTemplate, workload } from '../support/objects/stories.js';
import { useOperator } from '../support/operator.js';

describe('a plan from a snapshot file', function () {
  this.timeout(240_000);
  const rig = useOperator();
  const folder = useFolders();
  const family = (name: string) => ({
    requirements: [{ key: 'poolwright.dev/instance-family', operator: 'In', values: [name] }],
  });

  it("is what the operator then does, and the example CronJob's role can take it", async () => {
    await rig.commit({ 'pools.yaml': [storyTemplate('web'), storyPool('web', family('general'))] });
    const podSpec = {
      containers: [
        {
          name: 'app',
          image: 'hunter2',
          env: [{ name: 'A', value: 'hunter2' }],
          resources: { requests: { cpu: '3' } },
        },
      ],
    };
    await rig.client.create(Deployment, workload('web', { podSpec }));
    await rig.running('web', 1);
    await rig.poolHas('web', 'RolledOut');

    for (const object of await readObjects('examples/snapshot-cronjob.yaml')) {
      const kind = String(object.kind);
      if (!kind.includes('Role')) continue;
      const names = {
        group: 'rbac.authorization.k8s.io',
        version: 'v1',
        kind,
        plural: `${kind.toLowerCase()}s`,
      };
      await rig.client.create(
        defineKind({ ...names, namespaced: !kind.startsWith('Cluster') }),
        object as never,
      );
    }
    const next = [storyTemplate('web', { disks: [{ size: '30Gi' }] }), storyPool('web', family('compute'))];
    const cwd = folder({
      'pools.json': JSON.stringify(next),
      kubeconfig: readFileSync(rig.sandbox.controlPlane.kubeconfig, 'utf8').replace(
        'token:',
        'as: system:serviceaccount:poolwright:snapshot\n      token:',
      ),
    });
    const taken = await runCli('snapshot --kubeconfig kubeconfig --file snapshot.json'.split(' '), { cwd });
    assert.deepEqual(taken, { code: 0, stdout: '', stderr: '' });
    assert.doesNotMatch(readFileSync(join(cwd, 'snapshot.json'), 'utf8'), /hunter2|bootSeconds/);
    const plan = JSON.parse(
      (await runCli('plan pools.json --snapshot snapshot.json -o json'.split(' '), { cwd })).stdout,
    );
    assert.deepEqual([plan.launch.length, plan.remove.length, plan.warnings], [1, 1, []]);

    await rig.commit({ 'pools.yaml': next });
    const keys = [labels.instanceType, labels.zone, labels.capacityType, labels.templateHash];
    await eventually(
      async () =>
        assert.deepEqual(
          (await rig.nodes('web')).map(({ metadata }) => keys.map((key) => metadata.labels![key])),
          plan.launch.map((launch) => keys.map((key) => launch.labels[key])),
        ),
      { timeout: 45_000 },
    );
    assert.equal(await rig.launches('web'), 2);
    await rig.running('web', 1);
  });
});
