import assert from 'node:assert/strict';
import { Node, Pod } from '../../../operator/sdk/index.js';
import { refuse, setUp } from './fake-server.js';

describe('the client', () => {
  it('waits out a 429 as the server asks', async () => {
    const { server, client, clock } = setUp();
    server.put('nodes', 'n');
    server.beforeAnswer = () =>
      server.requests.length === 1 ? refuse(429, 'Busy', { retryAfter: 3 }) : undefined;
    const node = client.get(Node, 'n');
    await clock.advance(2999);
    assert.equal(server.requests.length, 1);
    await clock.advance(1);
    assert.equal((await node).metadata.name, 'n');
  });

  it('waits out a 5xx only if the server says for how long', async () => {
    const { server, client, clock } = setUp();
    const answers = [refuse(503, 'Busy', { retryAfter: 3 }), refuse(500, 'Broken')];
    server.beforeAnswer = () => answers.shift();
    const failed = assert.rejects(client.get(Node, 'n'), { code: 500 });
    await clock.advance(3000);
    await failed;
  });

  it('never retries an eviction', async () => {
    const { server, client } = setUp();
    server.beforeAnswer = () => refuse(429, 'Budget', { retryAfter: 10 });
    const eviction = await client.evict({ metadata: { name: 'p', namespace: 'default' } });
    assert.deepEqual(eviction, { type: 'blocked', message: 'Budget' });
  });

  it('gives up on a server that does not answer', async () => {
    const { server, client, clock } = setUp();
    server.beforeAnswer = () => new Promise(() => {});
    const failed = assert.rejects(client.list(Node), { reason: 'Unreachable', message: /no answer in 30 s/ });
    await clock.advance(30_000);
    await failed;
  });

  it('never lets a missing name or namespace widen a request', async () => {
    const { server, client } = setUp();
    await assert.rejects(client.delete(Node, ''), /not the name of a Node/);
    await assert.rejects(client.delete(Pod, 'p'), /needs a namespace/);
    assert.deepEqual(server.requests, []);
  });
});
