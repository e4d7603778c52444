import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { connect, Node, Pod } from '../../../operator/sdk/index.js';
import { findCluster } from '../../../operator/sdk/kubeconfig.js';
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

describe('finding the cluster', () => {
  let dir, server, address, requests;
  const file = (name, content) => {
    writeFileSync(path.join(dir, name), typeof content === 'string' ? content : JSON.stringify(content));
    return path.join(dir, name);
  };
  const config = (server, user = {}, context = 'main') => ({
    'current-context': context,
    clusters: [{ name: 'c', cluster: { server } }],
    users: [{ name: 'u', user }],
    contexts: [{ name: context, context: { cluster: 'c', user: 'u' } }],
  });

  beforeEach(async () => {
    dir = mkdtempSync(path.join(tmpdir(), 'sdk-'));
    requests = [];
    server = createServer(({ url, headers, socket }, response) => {
      requests.push({ url, token: headers.authorization, port: socket.remotePort });
      response.end('{}');
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    address = `http://127.0.0.1:${server.address().port}`;
  });
  afterEach(() => {
    server.close();
    server.closeAllConnections();
    rmSync(dir, { recursive: true });
  });

  it('says so when there is no configuration', async () => {
    await assert.rejects(
      findCluster({}, { HOME: dir }),
      /No cluster is configured.*\.kube\/config. Set KUBECONFIG/,
    );
  });

  it('merges KUBECONFIG as kubectl does: missing and empty files pass, and the first entry wins', async () => {
    const files = [
      path.join(dir, 'absent'),
      file('empty', ''),
      file('one', config(`${address}/one`)),
      file('two', config(`${address}/two`, {}, 'other')),
    ];
    const env = { KUBECONFIG: files.join(path.delimiter) };
    assert.equal((await findCluster({}, env)).config.getCurrentCluster().server, `${address}/one`);
    await assert.rejects(
      findCluster({ context: 'typo' }, env),
      /no context "typo". Choose one of: main, other/,
    );
  });

  it('names the line of a broken file without quoting it', async () => {
    const kubeconfig = file('broken', 'users:\n- name: u\n  user: {token: hunter2\n   x: [');
    await assert.rejects(
      connect({ kubeconfig }),
      (error) => /broken:4: /.test(error.message) && !error.message.includes('hunter2') && !error.cause,
    );
  });

  it('honours a token file and a path prefix, over one connection', async () => {
    file('token', 'abc\n');
    const client = await connect({
      kubeconfig: file('config', config(`${address}/proxy`, { tokenFile: 'token' })),
    });
    await client.get(Node, 'n');
    await client.get(Node, 'n');
    const expected = { url: '/proxy/api/v1/nodes/n', token: 'Bearer abc', port: requests[0].port };
    assert.deepEqual(requests, [expected, expected]);
  });

  it('starts one credential plugin for many requests at once', async () => {
    const calls = file('calls', '');
    const exec = { command: 'sh', args: ['-c', `echo >> "$0"; echo '{"status":{"token":"abc"}}'`, calls] };
    const client = await connect({ kubeconfig: file('config', config(address, { exec })) });
    await Promise.all([1, 2, 3, 4].map(() => client.get(Node, 'n')));
    assert.equal(readFileSync(calls, 'utf8'), '\n');
    assert.equal(requests[3].token, 'Bearer abc');
  });

  it('names the server and the cause when it is down', async () => {
    const client = await connect({ kubeconfig: file('config', config(address)) });
    await once(server.close(), 'close');
    await assert.rejects(client.list(Node), {
      code: 0,
      message: new RegExp(`${address}: connect ECONNREFUSED`),
    });
  });
});
