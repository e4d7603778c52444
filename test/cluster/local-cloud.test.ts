import assert from 'node:assert/strict';
import { createServer, type AddressInfo } from 'node:net';
import { LocalCloud, LocalMachine } from '../../operator/cloud/local/index.js';
import { installResources } from '../../operator/sandbox/index.js';
import { freePort } from '../../operator/sandbox/ports.js';
import { type Client, ConfigMap, connect } from '../../operator/sdk/index.js';
import { eventually, useControlPlane } from '../support/control-plane.js';
import { launchRequest, offering, templateSpec } from '../support/launch.js';

describe('the local cloud', () => {
  // The control plane loses the race for etcd's first port and for the API server's.
  const squatter = createServer((socket) => socket.destroy());
  before((done) => void squatter.listen(0, '127.0.0.1', done));
  after(() => void squatter.close());
  const taken = () => (squatter.address() as AddressInfo).port;
  let picks = 0;
  const pickPort = async () => ([1, 5].includes(++picks) ? taken() : freePort());

  const plane = useControlPlane({ scheduler: false, controllerManager: false, pickPort });
  const { signal } = new AbortController();
  let client: Client;
  let cloud: LocalCloud;
  let clusters = 0;
  const stage = (data: Record<string, string>) =>
    client.apply(ConfigMap, { metadata: { name: 'local-cloud', namespace: 'poolwright' }, data });
  const launch = async (claim: string, overrides = {}) =>
    (await cloud.launch(launchRequest(claim, overrides), signal)).machine!;
  const nameOf = ({ providerID }: { providerID: string }) => providerID.split('/').at(-1)!;

  before(async () => (client = await connect({ kubeconfig: plane().kubeconfig })));
  beforeEach(() => (cloud = new LocalCloud({ client, clusterName: `cluster ${++clusters}` })));
  after(() => client.close());

  it('runs on a control plane that found its first ports taken', () => {
    assert.ok(picks >= 6);
    assert.notEqual(new URL(plane().server).port, String(taken()));
  });

  it('fails, and does not answer with no machines, where its resource is missing', async () => {
    await assert.rejects(cloud.list(signal), /no LocalMachine resource.*poolwright sandbox/);
  });

  describe('once installed', () => {
    before(() => installResources(client));
    afterEach(() => stage({}));

    it('launches one machine for a token, however often and concurrently it is asked', async () => {
      const claim = 'long'.repeat(30);
      const machines = await Promise.all([1, 2, 3, 4].map(() => launch(claim)));
      await stage({ soldOut: '*/*/*' });
      machines.push(await launch(claim), (await cloud.find(claim, signal))!);
      assert.match(machines[0].providerID, /^local:\/\/\/local-a\/local-\w+$/);
      assert.equal(machines[0].claim, claim);
      for (const machine of machines) assert.deepEqual([machine], await cloud.list(signal));
    });

    it('passes over sold-out offerings and names them', async () => {
      await stage({ soldOut: '*/local-a/*' });
      const [dry, unknown, good] = [
        offering(),
        offering('no.such', 'local-b'),
        offering('general.small', 'local-b'),
      ];
      const result = await cloud.launch(launchRequest('a', { offerings: [dry, unknown, good] }), signal);
      assert.deepEqual([result.machine?.offering, result.soldOut], [good, [dry, unknown]]);
      assert.deepEqual(await cloud.launch(launchRequest('b'), signal), { soldOut: [dry] });
    });

    it('resolves images from the family, the version, the ids and what latest is today', async () => {
      const resolve = (spec: object) => cloud.resolve(templateSpec(spec), signal);
      assert.equal((await resolve({})).amd64, 'al2023-v1-amd64');
      await stage({ latest: 'v2' });
      assert.equal((await resolve({})).arm64, 'al2023-v2-arm64');
      assert.equal(
        (await resolve({ image: { family: 'bottlerocket', version: 'v7' } })).amd64,
        'bottlerocket-v7-amd64',
      );
      assert.deepEqual(await resolve({ image: { ids: { arm64: 'mine' } } }), { arm64: 'mine' });
      await assert.rejects(resolve({ userData: 'fault: Typo' }), { name: 'TemplateRejected' });
      await assert.rejects(launch('a', { images: { arm64: 'mine' } }), { name: 'TemplateRejected' });
    });

    it("neither sees nor ends another cluster's machines", async () => {
      const machine = await launch('a');
      const other = new LocalCloud({ client, clusterName: 'other' });
      assert.deepEqual([await other.list(signal), await other.find('a', signal)], [[], undefined]);
      await other.terminate(machine, signal);
      assert.deepEqual(await cloud.list(signal), [machine]);
    });

    it('retags, gives notice of an interruption, and ends a machine twice without error', async () => {
      const machine = await launch('a', { template: templateSpec({ tags: { old: '1', kept: '1' } }) });
      await cloud.retag(machine.providerID, { kept: '2' }, signal);
      const stored = await client.patch(LocalMachine, nameOf(machine), { spec: { interrupted: true } });
      assert.deepEqual(stored.spec.tags, { kept: '2' });
      assert.equal((await cloud.find('a', signal))?.state, 'interrupted');
      await cloud.terminate(machine, signal);
      await cloud.terminate(machine, signal);
      assert.equal(await cloud.find('a', signal), undefined);
    });

    it('keeps its machines across a crash of etcd and the API server', async () => {
      const machine = await launch('a');
      await plane().halt('kube-apiserver');
      await plane().restart('etcd');
      await plane().resume('kube-apiserver');
      await eventually(async () => assert.deepEqual(await cloud.list(signal), [machine]));
    });
  });
});
