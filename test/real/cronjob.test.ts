// The example CronJob operator, deployed from its own manifests, with its Jobs on a real kubelet.
import assert from 'node:assert/strict';
import { CronJob, CronJobV2 } from '../../examples/cronjob/resource.js';
import { Job } from '../../operator/sdk/index.js';
import { deployOperator } from '../support/deployed-operator.js';
import { busybox, storyPool, storyTemplate, workload } from '../support/objects/stories.js';
import { conditionOf, patience, until, useOperator } from '../support/operator.js';

describe('the CronJob operator on real nodes', function () {
  this.timeout(2 * patience);
  let operator;
  after(() => operator?.stop());
  const rig = useOperator({ sandbox: { machines: 'real' } });

  it('starts Jobs that complete, for an object of the second version', async () => {
    await rig.commit({ 'work.yaml': [storyTemplate('work'), storyPool('work', { minNodes: 1 })] });
    operator = await deployOperator(rig.sandbox, ['--import', 'tsx', 'examples/cronjob/main.ts'], {
      byUrl: true,
    });
    const containers = [busybox('', { command: ['sh', '-c', 'echo done'] })];
    const { template } = workload('work', { podSpec: { restartPolicy: 'Never', containers } }).spec;
    const metadata = { name: 'tick', namespace: 'default' };
    await until(() =>
      rig.client.create(CronJobV2, { metadata, spec: { schedule: {}, jobTemplate: { spec: { template } } } }),
    );
    await until(async () => {
      const [job] = await rig.client.list(Job, { namespace: 'default' });
      const { spec, status } = await rig.client.get(CronJob, 'tick', 'default');
      assert.deepEqual(
        [conditionOf(job, 'Complete')?.status, spec.schedule, spec.concurrencyPolicy, status.active],
        ['True', '* * * * *', 'Allow', []],
      );
    });
    assert.doesNotMatch(operator.log, /forbidden/);
  });
});
