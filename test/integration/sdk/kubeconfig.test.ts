import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { promisify } from 'node:util';
import { KubeConfig } from '@kubernetes/client-node';
import { connect, Node } from '../../../operator/sdk/index.js';
import { findCluster } from '../../../operator/sdk/kubeconfig.js';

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
    assert.equal((await findCluster({}, env)).cluster.server, `${address}/one`);
    await assert.rejects(
      findCluster({ context: 'typo' }, env),
      /no context "typo". Choose one of: main, other/,
    );
  });

  it('uses the service account in a pod', async () => {
    file('token', 'secret\n');
    file('ca.crt', 'authority');
    const env = { HOME: dir, KUBERNETES_SERVICE_HOST: '::1', KUBERNETES_SERVICE_PORT: '6443' };
    const { cluster, credentials } = await findCluster({}, env, dir);
    const { ca, headers, rejectUnauthorized } = await credentials();
    assert.deepEqual(
      [cluster.server, String(ca), headers, rejectUnauthorized],
      ['https://[::1]:6443', 'authority', { Authorization: 'Bearer secret' }, undefined],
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

  it('reads the same credentials as client-node', async () => {
    for (const name of ['ca', 'cert', 'key']) file(name, `the ${name}`);
    const clusters = [
      { 'certificate-authority': 'ca', 'tls-server-name': 'other' },
      { 'certificate-authority-data': btoa('inline') },
      { 'insecure-skip-tls-verify': true },
    ];
    const users = [
      {},
      { token: 'abc', as: 'someone' },
      { username: 'me', password: 'hunter2' },
      { 'client-certificate': 'cert', 'client-key': 'key' },
      { 'client-certificate-data': btoa('one'), 'client-key-data': btoa('two') },
    ];
    const given = (options) =>
      Object.fromEntries(
        Object.entries(options)
          .filter(([, it]) => it !== undefined)
          .map(([name, it]) => [name, Buffer.isBuffer(it) ? String(it) : it]),
      );
    for (const cluster of clusters)
      for (const user of users) {
        const content = config('https://127.0.0.1:1', user);
        Object.assign(content.clusters[0].cluster, cluster);
        const kubeconfig = file('config', content);
        const [library, expected] = [new KubeConfig(), {}];
        library.loadFromFile(kubeconfig);
        await library.applyToHTTPSOptions(expected);
        const { credentials } = await findCluster({ kubeconfig }, {});
        assert.deepEqual(given(await credentials()), given({ ...expected, agent: undefined }));
      }
  });

  it('follows a token file as it rotates, and names one that is missing', async () => {
    const kubeconfig = file(
      'config',
      config(address, { tokenFile: 'token', as: 'me', 'as-groups': ['a', 'b'] }),
    );
    const client = await connect({ kubeconfig });
    await assert.rejects(client.get(Node, 'n'), {
      code: 401,
      message: /Cannot get credentials.*ENOENT.*token/,
    });
    const { credentials } = await findCluster({ kubeconfig }, {});
    for (const token of ['old', 'new']) {
      file('token', token);
      assert.deepEqual((await credentials()).headers, {
        Authorization: `Bearer ${token}`,
        'Impersonate-User': 'me',
        'Impersonate-Group': ['a', 'b'],
      });
    }
  });

  it("loads none of client-node's API clients for a token", async () => {
    const script = `
      import { Session } from 'node:inspector';
      import { connect, Node } from 'poolwright/sdk';
      await (await connect()).get(Node, 'n');
      const session = new Session();
      session.connect();
      session.on('Debugger.scriptParsed', ({ params }) => console.log(params.url));
      session.post('Debugger.enable');`;
    const env = { KUBECONFIG: file('config', config(address, { token: 'abc' })) };
    const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', script], {
      env,
    });
    assert.deepEqual(stdout.match(/(?<=client-node\/).*/g), ['dist/config_types.js']);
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
