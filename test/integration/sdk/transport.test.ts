// What goes over the wire, against servers and plugins on loopback.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { connect as connectTcp } from 'node:net';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { HttpTransport } from '../../../operator/sdk/connect.js';
import { Client, connect, Node } from '../../../operator/sdk/index.js';
import { findCluster } from '../../../operator/sdk/kubeconfig.js';
import { useFolders } from '../../support/cli.js';
import { usePrograms } from '../../support/git-programs.js';
import { createCertificates, listen } from '../../support/git-servers.js';

describe('a connection', () => {
  usePrograms('openssl');
  const folder = useFolders();
  let servers, requests, answer, address;
  const handle = (request, response) => (requests.push(request.headers), answer(request, response));
  async function serve(server) {
    servers.push(server);
    return listen(server);
  }
  function kubeconfig(user = {}, cluster = {}, files = {}) {
    const config = {
      'current-context': 'a',
      clusters: [{ name: 'a', cluster: { server: address, ...cluster } }],
      users: [{ name: 'a', user }],
      contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
    };
    return join(folder({ ...files, config: JSON.stringify(config) }), 'config');
  }
  const plugin = (script, more = {}) => ({
    exec: { apiVersion: 'client.authentication.k8s.io/v1', command: 'sh', args: ['-c', script], ...more },
  });

  beforeEach(async () => {
    [servers, requests, answer] = [[], [], (_, response) => response.end('{}')];
    address = `http://127.0.0.1:${await serve(createServer(handle))}`;
  });
  afterEach(() => servers.forEach((server) => server.close().closeAllConnections()));

  it('names itself, takes a list in gzip, and passes each warning on once', async () => {
    answer = ({ headers }, response) => {
      assert.equal(headers['accept-encoding'], 'gzip');
      response.writeHead(200, { 'content-encoding': 'gzip', warning: ['299 - "a, \\"b\\""', '299 - "c"'] });
      response.end(gzipSync(JSON.stringify({ metadata: {}, items: [{ metadata: { name: 'ü' } }] })));
    };
    const warnings = [];
    const client = await connect({
      kubeconfig: kubeconfig(),
      fieldManager: 'sites',
      onWarning: (it) => warnings.push(it),
    });
    for (let times = 0; times < 2; times++) assert.equal((await client.list(Node))[0].metadata.name, 'ü');
    assert.deepEqual([requests[0]['user-agent'], warnings], ['sites/poolwright-sdk', ['a, "b"', 'c']]);
  });

  it('prefers the token file to a token beside it, while that can be read', async () => {
    for (const tokenFile of ['token', 'absent'])
      await (
        await connect({ kubeconfig: kubeconfig({ token: 'stale', tokenFile }, {}, { token: 'fresh\n' }) })
      ).get(Node, 'a');
    assert.deepEqual(
      requests.map((it) => it.authorization),
      ['Bearer fresh', 'Bearer stale'],
    );
  });

  describe('with a credential plugin', () => {
    it('keeps its token until that is refused, and tells it of the cluster', async () => {
      const calls = join(folder(), 'calls');
      const status = `{\\"token\\":\\"t$(wc -l < ${calls})$MORE\\",\\"expirationTimestamp\\":\\"2999-01-01T00:00:00Z\\"}`;
      const user = plugin(`echo "$KUBERNETES_EXEC_INFO" >> ${calls}; echo "{\\"status\\":${status}}"`, {
        provideClusterInfo: true,
        interactiveMode: 'Never',
        env: [{ name: 'MORE', value: 'x' }],
      });
      const client = await connect({ kubeconfig: kubeconfig(user) });
      await client.get(Node, 'a');
      answer = ({ headers }, response) =>
        response.writeHead(headers.authorization === 'Bearer t1x' ? 401 : 200).end('{}');
      await assert.rejects(client.get(Node, 'a'), { code: 401 });
      await client.get(Node, 'a');
      assert.deepEqual(
        requests.map((it) => it.authorization),
        ['Bearer t1x', 'Bearer t1x', 'Bearer t2x'],
      );
      assert.deepEqual(JSON.parse(readFileSync(calls, 'utf8').split('\n')[0]), {
        apiVersion: 'client.authentication.k8s.io/v1',
        kind: 'ExecCredential',
        spec: { interactive: false, cluster: { server: address } },
      });
    });

    it('shows its prompt, and never what it printed as a credential', async () => {
      const { write } = process.stderr;
      let shown = '';
      process.stderr.write = (text) => Boolean((shown += text));
      try {
        const client = await connect({
          kubeconfig: kubeconfig(plugin('echo Open the login page >&2; echo s3cret')),
        });
        await assert.rejects(
          client.get(Node, 'a'),
          ({ message }) => /printed no ExecCredential/.test(message) && !message.includes('s3cret'),
        );
      } finally {
        process.stderr.write = write;
      }
      assert.equal(shown, 'Open the login page\n');
    });
  });

  it('goes through HTTPS_PROXY, unless NO_PROXY names the server', async () => {
    const port = await serve(createHttpsServer(createCertificates(), handle));
    const asked = [];
    const proxy = createServer().on('connect', ({ url }, socket) => {
      asked.push(url);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(connectTcp(port, '127.0.0.1')).pipe(socket);
    });
    const HTTPS_PROXY = `127.0.0.1:${await serve(proxy)}`;
    const find = (server, NO_PROXY = '') =>
      findCluster(
        { kubeconfig: kubeconfig({ token: 'a' }, { server, 'insecure-skip-tls-verify': true }) },
        { HTTPS_PROXY, NO_PROXY },
      );
    const client = new Client(
      new HttpTransport(await find('https://api.cluster.invalid', 'other.invalid,luster.invalid')),
    );
    await client.get(Node, 'a');
    assert.deepEqual([asked, requests[0].authorization], [['api.cluster.invalid:443'], 'Bearer a']);
    for (const [server, list] of [
      ['https://api.cluster.invalid', 'a, .Cluster.invalid'],
      ['https://api.cluster.invalid:6443', 'api.cluster.invalid:6443'],
      ['https://192.0.2.7', '192.0.2.0/24'],
      ['https://[2001:db8::1]', '2001:db8::/32'],
      ['https://192.0.2.7', '*'],
      ['https://localhost', ''],
      ['https://127.0.0.1', ''],
    ])
      assert.equal((await find(server, list)).cluster.proxyUrl, undefined, `${server} ${list}`);
  });
});
