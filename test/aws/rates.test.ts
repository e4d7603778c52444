import assert from 'node:assert/strict';
import { Readable } from 'node:stream';
import { AwsCloud } from '../../operator/cloud/aws/index.js';
import { sharedAbortController } from '../../operator/sdk/clock.js';
import { VirtualClock } from '../../operator/testing/virtual-clock.js';
import { awsTemplate, connectionTo, silent } from '../unit/aws/connection.js';
import { Stub } from './stub/index.js';
import { launchRequest, offering } from '../support/launch.js';

/** EC2's documented buckets: the burst, and the refill in a second. */
const documented = {
  CreateFleet: [50, 5],
  CreateLaunchTemplate: [50, 5],
  DescribeInstances: [100, 20],
  TerminateInstances: [100, 5],
};

describe("EC2's request rates", () => {
  it('hold for 500 launches and terminations at once, in virtual time', async () => {
    const { signal } = sharedAbortController();
    const clock = new VirtualClock();
    const stub = new Stub(() => clock.now());
    // No socket is opened, as real waits would not follow the clock.
    const requestHandler = {
      async handle({ path, headers, body }) {
        const answer = stub.answer(path, headers['x-amz-target'], body ? Buffer.from(body).toString() : '');
        return {
          response: {
            statusCode: answer.status,
            headers: {},
            body: Readable.from([Buffer.from(answer.body)]),
          },
        };
      },
    };
    const connection = { ...connectionTo('http://127.0.0.1:1'), requestHandler };
    const cloud = await AwsCloud.connect({ clusterName: 'prod', log: silent, clock, connection });
    const finish = async <T>(work: Promise<T>[]) => {
      let done = false;
      const all = Promise.all(work).finally(() => (done = true));
      all.catch(() => undefined);
      while (!done) await clock.advance(1000);
      return all;
    };

    const request = {
      images: { amd64: 'ami-plain' },
      template: awsTemplate(),
      offerings: [offering('m5.large', 'us-east-1a')],
    };
    const launched = await finish(
      Array.from({ length: 500 }, async (_, index) => {
        await cloud.find(`claim-${index}`, signal, 'launch');
        return (await cloud.launch(launchRequest(`claim-${index}`, request), signal)).machine!;
      }),
    );
    await finish(launched.map(({ providerID }) => cloud.terminate({ providerID }, signal)));

    assert.deepEqual(
      stub.instances.map(({ state }) => state),
      Array(500).fill('terminated'),
    );
    for (const [action, [burst, refill]] of Object.entries(documented)) {
      let [tokens, last] = [burst, 0];
      for (const { at } of stub.sent(action)) {
        tokens = Math.min(burst, tokens + ((at - last) * refill) / 1000) - 1;
        last = at;
        assert.ok(tokens >= 0, `${action} would be throttled`);
      }
    }
    const counts = Object.keys(documented).map((action) => stub.sent(action).length);
    assert.deepEqual(counts.slice(0, 2), [500, 1]);
    assert.ok(counts[2] <= 20 && counts[3] <= 10, `batches of describes and terminations: ${counts.join()}`);
  });
});
