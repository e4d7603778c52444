// What the controllers rely on, from every cloud.
import assert from 'node:assert/strict';
import type { Cloud } from '../../operator/cloud/cloud.js';
import { LocalCloud } from '../../operator/cloud/local/index.js';
import { installResources } from '../../operator/sandbox/index.js';
import { type Client, connect } from '../../operator/sdk/index.js';
import { eventually, useControlPlane } from '../support/control-plane.js';
import { awsTemplate } from '../unit/aws/connection.js';
import { launchRequest, offering } from '../support/launch.js';
import { moto } from './moto.js';

/** `open` gives a cloud with no memory of any earlier one, as after a restart. */
function keepsTheContract(open: (clusterName: string) => Promise<Cloud>, good = offering()) {
  const { signal } = new AbortController();
  const template = awsTemplate();
  let clusters = 0;
  let name: string;
  let cloud: Cloud;
  const launch = async (claim: string, more = {}) => {
    const images = await cloud.resolve(template, signal);
    return cloud.launch(launchRequest(claim, { template, images, offerings: [good], ...more }), signal);
  };
  const listed = async () => (await (await open(name)).list(signal)).map(({ providerID }) => providerID);
  beforeEach(async () => (cloud = await open((name = `contract-${++clusters}`))));

  it('finds and lists what it launched, also after a restart', async () => {
    assert.deepEqual([await cloud.find('a', signal, 'launch'), await cloud.list(signal)], [undefined, []]);
    const { machine } = await launch('a');
    assert.deepEqual([machine?.claim, machine?.offering, machine?.state], ['a', good, 'running']);
    const found = await (await open(name)).find('a', signal);
    assert.deepEqual({ ...found, launchedAt: 0 }, { ...machine, launchedAt: 0 });
    assert.deepEqual(await listed(), [machine?.providerID]);
  });

  it('passes over offerings that it cannot sell, and names them', async () => {
    const nowhere = { ...good, zone: 'nowhere-1a' };
    const { machine, soldOut } = await launch('a', { offerings: [nowhere, good] });
    assert.deepEqual([machine?.offering, soldOut], [good, [nowhere]]);
    assert.deepEqual(await launch('b', { offerings: [nowhere] }), { soldOut: [nowhere] });
  });

  it('rejects a template that cannot work', async () => {
    for (const spec of [{ image: { family: 'custom' } }, { image: { ids: {} } }, { userData: 'a: [' }])
      await assert.rejects(cloud.resolve(awsTemplate(spec), signal), { name: 'TemplateRejected' });
    await assert.rejects(launch('a', { images: { arm64: 'other' } }), { name: 'TemplateRejected' });
  });

  it('ends a machine, twice without error', async () => {
    const { providerID } = (await launch('a')).machine!;
    await cloud.terminate(providerID, signal);
    await cloud.terminate(providerID, signal);
    await eventually(async () => (await cloud.find('a', signal)) === undefined);
    assert.deepEqual(await listed(), []);
  });

  it('gives a machine up for good', async () => {
    const { providerID } = (await launch('a')).machine!;
    await cloud.retag(providerID, { team: 'data' }, signal);
    await cloud.release(providerID, signal);
    await cloud.release(providerID, signal);
    assert.deepEqual(
      [await cloud.find('a', signal), await cloud.list(signal), await listed()],
      [undefined, [], []],
    );
  });

  it("neither sees, ends nor releases another cluster's machines", async () => {
    const { providerID } = (await launch('a')).machine!;
    const other = await open('other');
    assert.deepEqual([await other.list(signal), await other.find('a', signal, 'launch')], [[], undefined]);
    await other.terminate(providerID, signal);
    await other.release(providerID, signal);
    assert.deepEqual(await listed(), [providerID]);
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
