// Keys from the real ssh-keygen and gpg, and commits signed with them.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Repo } from './git.js';

function inTempDir<T>(work: (file: string) => T) {
  const dir = mkdtempSync(join(tmpdir(), 'poolwright-key-'));
  try {
    return work(join(dir, 'key'));
  } finally {
    rmSync(dir, { recursive: true });
  }
}

export function createSshKey(passphrase = '') {
  const [identity, publicKey] = inTempDir((file) => {
    execFileSync('ssh-keygen', [
      '-q',
      '-t',
      'ed25519',
      '-a',
      '1',
      '-C',
      'test',
      '-N',
      passphrase,
      '-f',
      file,
    ]);
    return [file, `${file}.pub`].map((path) => readFileSync(path, 'utf8'));
  });
  const sign = (input: string) =>
    inTempDir((file) => {
      writeFileSync(file, identity, { mode: 0o600 });
      return execFileSync('ssh-keygen', ['-q', '-Y', 'sign', '-n', 'git', '-f', file], {
        input,
        encoding: 'utf8',
      });
    });
  return { identity, publicKey, sign };
}

/** A temporary GnuPG home. `remove` ends its agent. */
export function createPgpHome(agent: string) {
  const home = mkdtempSync(join(tmpdir(), 'pw-gpg-'));
  const gpg = (args: string[], input?: string) =>
    execFileSync('gpg', ['--homedir', home, '--agent-program', agent, '--batch', '--armor', ...args], {
      input,
      encoding: 'utf8',
      stdio: 'pipe',
    });
  return {
    /** With `at`, the key is made and used at that time, and lasts for a day. */
    createKey(name: string, at?: string) {
      const time = at ? ['--faked-system-time', `${at}!`] : [];
      gpg([
        ...time,
        '--passphrase',
        '',
        '--quick-generate-key',
        name,
        'ed25519',
        'sign',
        at ? '1d' : 'never',
      ]);
      return {
        publicKey: gpg(['--export', `=${name}`]),
        sign: (input: string) => gpg([...time, '--local-user', `=${name}`, '--detach-sign'], input),
      };
    },
    remove() {
      execFileSync('gpg-connect-agent', ['--homedir', home, '--no-autostart', 'KILLAGENT', '/bye'], {
        stdio: 'pipe',
      });
      rmSync(home, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}

/** Replaces the head with a signed twin, which `edit` may change after the signing, and gives its id. */
export function signHead(repo: Repo, key: { sign(input: string): string }, edit = (text: string) => text) {
  const plain = `${repo.git('cat-file', 'commit', 'HEAD')}\n`.replace(/^gpgsig .*\n( .*\n)*/m, '');
  const field = repo.git('rev-parse', 'HEAD').length === 64 ? 'gpgsig-sha256' : 'gpgsig';
  const signature = key.sign(plain).trim().replaceAll('\n', '\n ');
  const commit = inTempDir((file) => {
    writeFileSync(file, edit(plain.replace('\n\n', `\n${field} ${signature}\n\n`)));
    return repo.git('hash-object', '-t', 'commit', '-w', file);
  });
  repo.git('update-ref', 'HEAD', commit);
  return commit;
}
