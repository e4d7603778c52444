// What the controllers rely on, from every cloud.
import assert from 'node:assert/strict';
import type { Cloud } from '../../operator/cloud/cloud.js';
import { LocalCloud } from '../../operator/cloud/local/index.js';
import { contractChecks } from '../../operator/provider/index.js';
import { installResources } from '../../operator/sandbox/index.js';
import { type Client, connect } from '../../operator/sdk/index.js';
import { useControlPlane } from '../support/control-plane.js';
import { awsTemplate } from '../unit/aws/connection.js';
import { launchRequest, offering } from '../support/launch.js';
import { moto } from './moto.js';

function keepsTheContract(open: (clusterName: string) => Promise<Cloud>, good = offering()) {
  const badTemplates = [{ image: { family: 'custom' } }, { image: { ids: {} } }, { userData: 'a: [' }].map(
    (it) => awsTemplate(it),
  );
  for (const { name, run } of contractChecks({ open, template: awsTemplate(), badTemplates, offering: good }))
    it(name, run);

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
    keepsTheContract(async (clusterName) => new LocalCloud({ client, clusterName }));
  });

  describe('AWS, on moto', () => {
    before(function () {
      this.timeout(15 * 60_000); // The first run on a machine installs moto.
      return moto();
    });
    keepsTheContract(
      async (clusterName) => (await moto()).cloud(clusterName),
      offering('m5.large', 'us-east-1b'),
    );
  });
});
