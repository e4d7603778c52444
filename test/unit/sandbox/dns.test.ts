import assert from 'node:assert/strict';
import { createSocket } from 'node:dgram';
import { Resolver } from 'node:dns/promises';
import { once } from 'node:events';
import { serveDns } from '../../../operator/sandbox/real/dns.js';

describe("real machines' DNS", () => {
  const services = { 'shop/web': '10.96.3.4', 'shop/db': 'None' };
  const endpoints = [
    { addresses: ['10.78.2.2'], hostname: 'db-0', conditions: { ready: true } },
    { addresses: ['10.78.3.2'], hostname: 'db-1' },
    { addresses: ['10.78.4.2'], hostname: 'db-2', conditions: { ready: false } },
  ];
  const client = {
    get: async (_, name: string, namespace: string) => {
      const clusterIP = services[`${namespace}/${name}`];
      return clusterIP && { spec: { clusterIP } };
    },
    list: async (_, { namespace, labelSelector }) =>
      `${namespace} ${labelSelector}` === 'shop kubernetes.io/service-name=db'
        ? [{ endpoints }, { endpoints: null }]
        : [],
  };
  const socket = createSocket('udp4');
  const resolver = new Resolver();
  before(async () => {
    await once(socket.bind(0, '127.0.0.1'), 'listening');
    serveDns(socket, client as never);
    resolver.setServers([`127.0.0.1:${socket.address().port}`]);
  });
  after(() => void socket.close());
  const resolve = (name: string) => resolver.resolve4(`${name}.svc.cluster.local`);

  it("gives a Service's address, in any case of letters", async () => {
    assert.deepEqual(await resolve('Web.SHOP'), ['10.96.3.4']);
  });

  it('gives the ready pods of a headless Service, together or by name', async () => {
    assert.deepEqual(await resolve('db.shop'), ['10.78.2.2', '10.78.3.2']);
    assert.deepEqual(await resolve('db-1.db.shop'), ['10.78.3.2']);
  });

  it('knows no other name', async () => {
    for (const name of ['web.default', 'x.web.shop', 'db-2.db.shop', 'web'])
      await assert.rejects(resolve(name), { code: 'ENOTFOUND' });
  });

  it('has no IPv6 address for a name that exists, and does not deny the name', async () => {
    await assert.rejects(resolver.resolve6('web.shop.svc.cluster.local'), { code: 'ENODATA' });
  });

  it('goes on answering after a packet that is no query', async () => {
    await new Promise((sent) => socket.send('?', socket.address().port, '127.0.0.1', sent));
    assert.deepEqual(await resolve('web.shop'), ['10.96.3.4']);
  });
});
