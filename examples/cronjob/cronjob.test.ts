import assert from 'node:assert/strict';
import { Job, Namespace, type ObjectOf } from 'poolwright/sdk';
import { checkRoundTrip, type RunningOperator, startCluster, type TestCluster } from 'poolwright/testing';
import { addCronJobs } from './operator.js';
import { CronJob, CronJobV2, cronJobVersions } from './resource.js';

const minute = 60_000;
const jobTemplate = {
  spec: { template: { spec: { restartPolicy: 'Never', containers: [{ name: 'work', image: 'busybox' }] } } },
};

describe('the CronJob operator', () => {
  let cluster: TestCluster;
  let operator: RunningOperator;
  let metadata = { name: 'tick', namespace: '' };
  let serial = 0;
  before(async function () {
    this.timeout(15 * 60_000); // The first run on a machine fetches etcd and kube-apiserver.
    cluster = await startCluster({ resources: [cronJobVersions] });
  });
  after(() => cluster.stop());
  beforeEach(async () => {
    metadata = { ...metadata, namespace: `test-${++serial}` };
    await cluster.client.create(Namespace, { metadata: { name: metadata.namespace } });
    operator = await cluster.run(addCronJobs, { namespace: metadata.namespace });
  });
  afterEach(() => operator.stop());

  /** Creates one that fires each minute, and sets the clock to a second after its first start. */
  async function start(spec: Partial<ObjectOf<typeof CronJob>['spec']> = {}) {
    const created = await cluster.client.create(CronJob, {
      metadata,
      spec: { schedule: '* * * * *', jobTemplate, ...spec },
    });
    const first = (Math.floor(Date.parse(created.metadata.creationTimestamp ?? '') / minute) + 1) * minute;
    await operator.advance(first + 1000 - operator.clock.now());
    return async () =>
      (await jobs()).map((job) => (Number(job.metadata.name.slice(5)) * 1000 - first) / minute);
  }
  const jobs = () => cluster.client.list(Job, { namespace: metadata.namespace });
  const read = () => cluster.client.get(CronJob, metadata.name, metadata.namespace);
  async function finish(type: 'Complete' | 'Failed') {
    const now = new Date().toISOString();
    const conditions = [type === 'Complete' ? 'SuccessCriteriaMet' : 'FailureTarget', type].map((it) => ({
      type: it,
      status: 'True',
    }));
    for (const job of await jobs())
      if (!job.status?.conditions)
        await cluster.client.patchStatus(Job, job, {
          startTime: now,
          completionTime: type === 'Complete' ? now : undefined,
          conditions,
        });
    await operator.idle();
  }

  it('converts without loss', () => checkRoundTrip(cronJobVersions));

  it('fills in defaults and refuses mistakes, in either version', async () => {
    const create = (minute: string, name = metadata.name) =>
      cluster.client.create(CronJobV2, {
        metadata: { ...metadata, name },
        spec: { schedule: { minute }, jobTemplate },
      });
    await assert.rejects(create('61'), /spec\.schedule: .*61/);
    await assert.rejects(create('5', 'a'.repeat(53)), /at most 52/);
    assert.deepEqual((await create('5')).spec.schedule, { minute: '5' });
    const { schedule, concurrencyPolicy, successfulJobsHistoryLimit } = (await read())?.spec ?? {};
    assert.deepEqual([schedule, concurrencyPolicy, successfulJobsHistoryLimit], ['5 * * * *', 'Allow', 3]);
  });

  it('starts one Job for each time, even across a restart, and keeps only the newest that finished', async () => {
    const starts = await start({ successfulJobsHistoryLimit: 1, failedJobsHistoryLimit: 0 });
    await operator.restart();
    await operator.advance(2 * minute);
    assert.deepEqual([await starts(), (await read())?.status?.active?.length], [[0, 1, 2], 3]);
    await finish('Complete');
    await operator.advance(minute);
    await finish('Failed');
    assert.deepEqual([await starts(), (await read())?.status?.active], [[2], []]);
  });

  it('waits for a running Job, or replaces it', async () => {
    const starts = await start({ concurrencyPolicy: 'Forbid' });
    await operator.advance(2 * minute);
    assert.deepEqual(await starts(), [0]);
    await finish('Complete');
    assert.deepEqual(await starts(), [0, 2]);
    await cluster.client.patch(CronJob, { metadata }, { spec: { concurrencyPolicy: 'Replace' } });
    await operator.advance(minute);
    assert.deepEqual(await starts(), [0, 3]);
  });

  it('starts nothing while suspended, stalls after too many missed starts, and skips those past the deadline', async () => {
    const starts = await start({ suspend: true });
    await operator.advance(200.5 * minute);
    await cluster.client.patch(CronJob, { metadata }, { spec: { suspend: false } });
    await operator.idle();
    assert.equal((await read())?.status?.conditions?.[0]?.reason, 'TooManyMissed');
    await cluster.client.patch(CronJob, { metadata }, { spec: { startingDeadlineSeconds: 10 } });
    await operator.advance(minute);
    assert.deepEqual(await starts(), [201]);
  });
});
