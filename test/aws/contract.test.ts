// What the controllers rely on, from every cloud.
import assert from 'node:assert/strict';
import type { Cloud } from '../../operator/cloud/cloud.js';
import { LocalCloud, LocalMachine } from '../../operator/cloud/local/index.js';
import { contractChecks } from '../../operator/provider/index.js';
import { installResources } from '../../operator/sandbox/index.js';
import { type Client, connect } from '../../operator/sdk/index.js';
import { useControlPlane } from '../support/control-plane.js';
import { awsTemplate } from '../unit/aws/connection.js';
import { launchRequest, offering } from '../support/launch.js';
import { moto } from './moto.js';

function keepsTheContract(
  open: (clusterName: string) => Promise<Cloud>,
  exists,
  good = offering(),
  without?: RegExp,
) {
  const badTemplates = [{ image: { family: 'custom' } }, { image: { ids: {} } }, { userData: 'a: [' }].map(
    (it) => awsTemplate(it),
  );
  const checks = contractChecks({ open, exists, template: awsTemplate(), badTemplates, offering: good });
  for (const { name, run } of checks.filter((it) => !without?.test(it.name))) it(name, run);

  it('rejects a launch with no image for its architecture', async () => {
    const request = launchRequest('a', {
      template: awsTemplate(),
      images: { arm64: 'other' },
      offerings: [good],
    });
    await assert.rejects((await open('imageless')).launch(request, new AbortController().signal), {
      name: 'TemplateRejected',
    });
  });
}

describe('the contract of a cloud', () => {
  before(() => void moto().catch(() => undefined));

  describe('local', () => {
    const plane = useControlPlane({ scheduler: false, controllerManager: false });
    let client: Client;
    before(async () => installResources((client = await connect({ kubeconfig: plane().kubeconfig }))));
    after(() => client.close());
    keepsTheContract(
      async (clusterName) => new LocalCloud({ client, clusterName }),
      async ({ providerID }) => Boolean(await client.get(LocalMachine, providerID.split('/').at(-1))),
    );
  });

  describe('AWS, on moto', () => {
    before(function () {
      this.timeout(15 * 60_000); // The first run on a machine installs moto.
      return moto();
    });
    keepsTheContract(
      async (clusterName) => (await moto()).cloud(clusterName),
      async ({ providerID }) => {
        const { Reservations } = await (
          await moto()
        ).ec2.describeInstances({ InstanceIds: [providerID.split('/').at(-1)] });
        return Reservations[0].Instances[0].State.Name !== 'terminated';
      },
      offering('m5.large', 'us-east-1b'),
      // moto ignores a fleet's token. provider.test.ts holds a repeated launch to the stub, which does not.
      /repeated/,
    );
  });
});
