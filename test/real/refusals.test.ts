// What `--machines real` says when it cannot start.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import path from 'node:path';
import { findSystemProgram } from '../../operator/sandbox/programs/find.js';
import { bin, runCli, useFolders } from '../support/cli.js';

describe('real machines that cannot start', function () {
  this.timeout(15 * 60_000); // The first run on a machine installs the programs.
  const folder = useFolders();

  /** Gives the message, once sure that the sandbox made nothing. */
  async function refusal(flags: string[], env?: NodeJS.ProcessEnv) {
    const cwd = folder();
    const { code, stderr } = await runCli(['sandbox', '--dir', 'sandbox', ...flags], { cwd, env });
    assert.deepEqual([code, fs.readdirSync(cwd)], [1, []], stderr);
    assert.doesNotMatch(stderr, /Starting/);
    return stderr;
  }

  /** A PATH with the host's basic programs, and no installer. */
  function pathWithout(...left: string[]) {
    const dir = folder();
    for (const name of ['unshare', 'nsenter', 'mount', 'ip', 'find', 'tar', 'gzip'])
      if (!left.includes(name)) fs.symlinkSync(findSystemProgram(name)!, path.join(dir, name));
    return dir;
  }

  for (const command of [['sandbox', '--dir', 'sandbox'], ['demo']]) {
    it(`make ${command[0]} ask for root, and leave no file`, () => {
      const cwd = folder();
      // In a user namespace the command is nobody, and can still read this clone wherever it is.
      const args = ['--user', process.execPath, bin, ...command, '--machines', 'real'];
      const env = { ...process.env, TMPDIR: cwd };
      const { status, stderr } = spawnSync('unshare', args, { cwd, env, encoding: 'utf8' });
      assert.match(stderr, /Real machines need root\. Run the same command after: sudo env "PATH=\$PATH"\n$/);
      assert.deepEqual([status, fs.readdirSync(cwd)], [1, []]);
    });
  }

  it("name the host's missing programs, and their packages", async () => {
    const message = await refusal(['--machines', 'real'], { PATH: pathWithout('find', 'nsenter') });
    assert.match(message, /need nsenter, find\. Run: apt-get install util-linux findutils/);
  });

  it('name the programs that cannot be fetched, and the commands that install them', async () => {
    const mirror = createServer((_, response) => response.writeHead(404).end());
    await once(mirror.listen(0, '127.0.0.1'), 'listening');
    const message = await refusal(['--machines', 'real'], {
      PATH: pathWithout(),
      XDG_CACHE_HOME: folder(),
      POOLWRIGHT_BIN_DIR: undefined,
      POOLWRIGHT_RELEASE_MIRROR: `http://127.0.0.1:${(mirror.address() as AddressInfo).port}`,
    }).finally(() => mirror.close());
    assert.match(message, /Cannot find or install kubelet, kube-proxy, containerd/);
    assert.match(message, /micromamba create .* kubernetes-node=1\.34/);
    assert.match(message, /apt-get install containernetworking-plugins && ln -s .*\/cni-ptp$/m);
    const advice = message.match(/apt-get install .*/g)!;
    assert.deepEqual(advice, [...new Set(advice)]);
  });

  it('name an image archive that is none', async () => {
    const file = path.join(folder({ 'app.tar': 'FROM scratch' }), 'app.tar');
    const message = await refusal(['--machines', 'real', '--image', file]);
    assert.match(message, /app\.tar: this is not a whole image archive; give what docker save/);
  });

  it('are asked for when --image is given alone', async () => {
    assert.match(await refusal(['--image', 'app.tar']), /Add --machines real, or leave out --image/);
  });
});
