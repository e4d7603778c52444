import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { eventually } from '../../support/control-plane.js';
import { sources } from '../../support/program-sources.js';
import { findPrograms } from '../../support/programs.js';

describe('finding programs', () => {
  let root: string;
  let env: Record<string, string>;
  let files: Map<string, string | Buffer>;
  const releases = createServer((request, response) => {
    const body = files.get(request.url!);
    response.writeHead(body === undefined ? 404 : 200).end(body);
  });
  const at = (...parts: string[]) => path.join(root, ...parts);
  const run = (program: string) => execFileSync(program, { encoding: 'utf8' }).trim();
  const sha256 = (data: string | Buffer) => createHash('sha256').update(data).digest('hex');

  function script(file: string, body: string) {
    fs.mkdirSync(path.dirname(at(file)), { recursive: true });
    fs.writeFileSync(at(file), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  }

  /** Stands in for conda: records its call, puts kubectl into the prefix, then runs `then`. */
  function installer(name: string, then = '') {
    script('package/kubectl', 'echo from conda');
    script(
      `bin/${name}`,
      `PATH='${process.env.PATH}'; echo "$@" >> '${at('calls')}'
       mkdir -p "$4/bin" && cp '${at('package/kubectl')}' "$4/bin/"; ${then}`,
    );
  }

  function publish(program: 'kubectl' | 'kustomize', body: string | Buffer, sums: (file: string) => string) {
    const release = sources[program].release(process.platform, process.arch.replace('x64', 'amd64'))!;
    files.set(new URL(release.url).pathname, body);
    files.set(new URL(release.checksumUrl).pathname, sums(path.basename(release.url)));
  }

  before((done) => void releases.listen(0, '127.0.0.1', done));
  after(() => releases.close().closeAllConnections());
  beforeEach(() => {
    root = fs.mkdtempSync(path.join(tmpdir(), 'poolwright programs-'));
    files = new Map();
    env = {
      PATH: at('bin'),
      XDG_CACHE_HOME: at('cache'),
      POOLWRIGHT_RELEASE_MIRROR: `http://127.0.0.1:${(releases.address() as AddressInfo).port}`,
    };
  });
  afterEach(() => fs.rmSync(root, { recursive: true }));

  it('prefers POOLWRIGHT_BIN_DIR to PATH, and PATH to installing', async () => {
    script('setting/etcd', '');
    script('bin/etcd', '');
    script('bin/kubectl', '');
    installer('micromamba');
    const found = await findPrograms(['etcd', 'kubectl'], {
      env: { ...env, POOLWRIGHT_BIN_DIR: at('setting') },
    });
    assert.deepEqual(found, { etcd: at('setting/etcd'), kubectl: at('bin/kubectl') });
    assert.ok(!fs.existsSync(at('calls')));
  });

  it('refuses a POOLWRIGHT_BIN_DIR that does not exist', async () => {
    env.POOLWRIGHT_BIN_DIR = at('typo');
    await assert.rejects(
      findPrograms(['etcd'], { env }),
      /POOLWRIGHT_BIN_DIR is .*typo, which is not a folder/,
    );
  });

  it('installs from conda-forge once, and says so', async () => {
    installer('mamba');
    const progress: string[] = [];
    await findPrograms(['kubectl'], { env, onProgress: (line) => progress.push(line) });
    const { kubectl } = await findPrograms(['kubectl'], { env, onProgress: (line) => progress.push(line) });
    assert.equal(run(kubectl), 'from conda');
    assert.match(fs.readFileSync(at('calls'), 'utf8'), /^create .* conda-forge kubernetes-client=1.34\n$/);
    assert.match(progress.join('\n'), /^Installing kubectl with mamba into .*$/);
  });

  it('lets concurrent installs all succeed', async () => {
    installer('micromamba');
    const found = await Promise.all([1, 2, 3].map(() => findPrograms(['kubectl'], { env })));
    for (const { kubectl } of found) assert.equal(run(kubectl), 'from conda');
    assert.deepEqual(fs.readdirSync(at('cache/poolwright/staging')), []);
  });

  it('never uses what an interrupted install left', async () => {
    installer('micromamba', `echo broken > "$4/bin/kubectl"; touch '${at('halfway')}'; sleep 60`);
    const cancel = new AbortController();
    const interrupted = findPrograms(['kubectl'], { env, signal: cancel.signal });
    await eventually(() => fs.existsSync(at('halfway')), { interval: 5 });
    cancel.abort();
    await assert.rejects(interrupted, { name: 'AbortError' });

    installer('micromamba');
    assert.equal(run((await findPrograms(['kubectl'], { env })).kubectl), 'from conda');
  });

  it('downloads the official release when conda fails', async () => {
    installer('conda', 'exit 1');
    const body = '#!/bin/sh\necho official\n';
    publish('kubectl', body, () => sha256(body));
    assert.equal(run((await findPrograms(['kubectl'], { env })).kubectl), 'official');
  });

  it('unpacks an archive that matches its own line in a list of checksums', async () => {
    script('archive/kustomize', 'echo unpacked');
    const archive = execFileSync('tar', ['-czf', '-', '-C', at('archive'), 'kustomize']);
    publish('kustomize', archive, (file) => `${sha256('x')}  other.zip\n${sha256(archive)}  ${file}\n`);
    assert.equal(run((await findPrograms(['kustomize'], { env })).kustomize), 'unpacked');
  });

  it('keeps nothing of a download that does not match its checksum', async () => {
    publish('kubectl', 'cut sho', () => sha256('cut short'));
    await assert.rejects(findPrograms(['kubectl'], { env }), /does not match its checksum/);
    assert.deepEqual(fs.readdirSync(at('cache'), { recursive: true }), ['poolwright', 'poolwright/staging']);
  });

  it('says what went wrong and what to install when nothing works', async () => {
    installer('micromamba', 'echo no route to the channel; exit 1');
    await assert.rejects(findPrograms(['kubectl'], { env }), {
      name: 'SandboxError',
      message:
        /Cannot find or install kubectl.*no route to the channel.*answered 404.*kubernetes-client=1.34/s,
    });
  });
});
