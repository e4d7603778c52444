// Real Git servers on loopback, for one repository each.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, cpSync, existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { createServer as createHttpServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { createSshKey } from './git-signers.js';
import { type Repo, writeFiles } from './git.js';

export async function listen(server: Server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

/** A CA, and a certificate from it that serves both for 127.0.0.1 and for a client. Needs openssl on PATH. */
export function createCertificates() {
  const dir = mkdtempSync(join(tmpdir(), 'poolwright-ca-'));
  const issue = (name: string, more: string) => {
    const key = '-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes';
    const args = `req -config empty -x509 -days 2 ${key} -subj /CN=${name} -keyout ${name}.key -out ${name}.crt ${more}`;
    execFileSync('openssl', args.split(' '), { cwd: dir, stdio: 'pipe' });
    return ['crt', 'key'].map((end) => readFileSync(join(dir, `${name}.${end}`), 'utf8'));
  };
  try {
    writeFiles(dir, { empty: '' });
    const [ca] = issue('ca', '-addext basicConstraints=critical,CA:TRUE');
    const [cert, key] = issue('leaf', '-CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1');
    return { ca, cert, key };
  } finally {
    rmSync(dir, { recursive: true });
  }
}

function httpBackend(repo: Repo, request: IncomingMessage, response: ServerResponse) {
  const { pathname, search } = new URL(request.url ?? '', 'https://127.0.0.1');
  const env = {
    PATH: process.env.PATH,
    GIT_PROJECT_ROOT: repo.dir,
    GIT_HTTP_EXPORT_ALL: '1',
    GIT_PROTOCOL: request.headers['git-protocol'] as string,
    PATH_INFO: pathname.replace('/pools', '/.git'),
    QUERY_STRING: search.slice(1),
    REQUEST_METHOD: request.method,
    CONTENT_TYPE: request.headers['content-type'],
    HTTP_CONTENT_ENCODING: request.headers['content-encoding'],
  };
  const child = spawn('git', ['http-backend'], { env, stdio: ['pipe', 'pipe', 'ignore'] });
  request.pipe(child.stdin.on('error', () => undefined));
  return child.stdout.toArray().then((chunks) => {
    const output = Buffer.concat(chunks);
    const end = output.indexOf('\r\n\r\n');
    for (const line of output.toString('latin1', 0, end).split('\r\n')) {
      const [name, value] = line.split(': ');
      if (name === 'Status') response.statusCode = parseInt(value);
      else response.setHeader(name, value);
    }
    return output.subarray(end + 4);
  });
}

/** `git http-backend`, for anyone. */
export async function serveHttp(repo: Repo) {
  const server = createHttpServer(
    (request, response) => void httpBackend(repo, request, response).then((body) => response.end(body)),
  );
  return {
    url: `http://127.0.0.1:${await listen(server)}/pools`,
    stop: () => server.close().closeAllConnections(),
  };
}

/** `git http-backend` behind TLS. A test changes its behaviour through the fields of the result. */
export async function serveHttps(repo: Repo, certificates = createCertificates()) {
  const tls = { ...certificates, requestCert: true, rejectUnauthorized: false };
  const server = createHttpsServer(tls, (request, response) => {
    https.requests.push(request);
    if (https.intercept?.(request, response)) return;
    if (!https.admits(request)) return void response.writeHead(401, { 'WWW-Authenticate': 'Basic' }).end();
    void httpBackend(repo, request, response).then((body) => https.send(body, response));
  });
  const https = {
    ...certificates,
    url: `https://127.0.0.1:${await listen(server)}/pools`,
    requests: [] as IncomingMessage[],
    admits: (() => true) as (request: IncomingMessage) => boolean,
    /** Gives true to take a request from git. */
    intercept: undefined as undefined | ((request: IncomingMessage, response: ServerResponse) => unknown),
    send: (body: Buffer, response: ServerResponse) => void response.end(body),
    stop: () => server.close().closeAllConnections(),
  };
  return https;
}

/** OpenSSH's sshd, started for each connection as inetd would, so that none outlives its client. */
export async function serveSsh(repo: Repo, sshd: string, authorizedKeys: string) {
  const dir = mkdtempSync(join(tmpdir(), 'poolwright-sshd-'));
  const hostKey = createSshKey();
  let home = join(realpathSync(sshd), '../..');
  let { username } = userInfo();
  let account = {};

  // As root, sshd needs an account and a folder of the system's. Ours runs as nobody, with a list of one user.
  const wrapper = 'lib/libnss_wrapper.so';
  if (process.getuid?.() === 0 && existsSync(join(home, wrapper))) {
    cpSync(home, (home = join(dir, 'openssh')), { recursive: true, verbatimSymlinks: true });
    sshd = join(home, 'bin/sshd');
    username = 'git';
    writeFiles(dir, {
      passwd: `git:x:65534:65534::${dir}:/bin/sh\n`,
      group: 'git:x:65534:\n',
      '.gitconfig': '[safe]\ndirectory = *\n',
    });
    const [NSS_WRAPPER_PASSWD, NSS_WRAPPER_GROUP, LD_PRELOAD] = [
      `${dir}/passwd`,
      `${dir}/group`,
      `${home}/${wrapper}`,
    ];
    account = { uid: 65534, gid: 65534, env: { NSS_WRAPPER_PASSWD, NSS_WRAPPER_GROUP, LD_PRELOAD } };
  }
  // A copy that was moved after its install must be told where its parts are.
  const parts = Object.entries({ SshdSessionPath: 'sshd-session', SshdAuthPath: 'sshd-auth' })
    .map(([option, name]) => [option, join(home, 'libexec', name)])
    .filter(([, path]) => existsSync(path));
  const config = [
    ...[...parts, ['HostKey', join(dir, 'host')], ['AuthorizedKeysFile', join(dir, 'authorized')]].map(
      ([option, path]) => `${option} "${path}"`,
    ),
    ...['StrictModes no', 'PasswordAuthentication no', 'KbdInteractiveAuthentication no', 'PermitUserRC no'],
    ...['DisableForwarding yes', 'AcceptEnv GIT_PROTOCOL', `SetEnv "PATH=${process.env.PATH}"`],
  ];
  writeFiles(dir, { config: config.join('\n'), host: hostKey.identity, authorized: authorizedKeys });
  chmodSync(join(dir, 'host'), 0o600);
  if ('uid' in account) {
    execFileSync('chown', ['-R', '65534:65534', dir]);
    execFileSync('chmod', ['-R', 'a+rX', repo.dir]);
  }

  const sessions: Promise<unknown>[] = [];
  const server = createServer({ pauseOnConnect: true }, (socket) => {
    const child = spawn(sshd, ['-i', '-e', '-f', join(dir, 'config')], {
      ...account,
      cwd: dir,
      stdio: [socket, socket, 'pipe'],
    });
    socket.destroy();
    child.stderr?.on('data', (text) => (ssh.log += text));
    sessions.push(once(child, 'close'));
  });
  const port = await listen(server);
  const ssh = {
    url: `ssh://${username}@127.0.0.1:${port}${repo.dir}`,
    knownHosts: (key = hostKey.publicKey) => `[127.0.0.1]:${port} ${key}`,
    log: '',
    async stop() {
      server.close();
      await Promise.all(sessions);
      rmSync(dir, { recursive: true, force: true });
    },
  };
  return ssh;
}
