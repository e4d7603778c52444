// Whether a commit was signed by one of a Secret's keys. No keyring or setting of the machine counts.
import { dirname } from 'node:path';
import { printable } from '../load/index.js';
import type { Store } from './credentials.js';
import { invalidSecret, type Keys } from './git.js';
import { runGroup } from './group.js';
import { environment, type Settings } from './run.js';

export interface Verifier {
  local: (args: string[], input?: string, settings?: Settings) => Promise<Buffer>;
  store: Store;
  signal: AbortSignal;
}

const withSuffix = ({ data }: Keys, suffix: string): [string, string][] =>
  Object.entries(data).filter(([name]) => name.endsWith(suffix));

/** Lines of an allowed-signers file. */
function sshSigners(signers: Keys): string[] {
  return withSuffix(signers, '.sshpub').flatMap(([name, text]) => {
    const lines = text.split('\n').filter((line) => !/^\s*(#|$)/.test(line));
    return (lines.length > 0 ? lines : ['']).map((line) => {
      const key = /^\s*((?:ssh|ecdsa|sk)-[\w@.-]+\s+AAAA[\w+/]+=*)(\s|$)/.exec(line)?.[1];
      if (!key)
        throw invalidSecret(signers, `has no SSH public key in ${name}; give lines as in a .pub file`);
      return `signer namespaces="git" ${key}\n`;
    });
  });
}

/** A keyring of these keys alone, all trusted. Gives its folder. */
async function pgpKeyring(signers: Keys, { store, signal }: Verifier): Promise<string> {
  // Public keys need no agent, and one would outlive the call.
  const home = dirname(await store('gpg.conf', 'no-autostart\nno-auto-key-retrieve\nbatch\n'));
  const gpg = (args: string[], input: string): Promise<Buffer> =>
    runGroup('gpg', ['--homedir', home, ...args], { cwd: home, env: environment(), signal, input });
  const trust: string[] = [];
  for (const [name, text] of withSuffix(signers, '.asc')) {
    const status = await gpg(['--status-fd=1', '--import'], text).catch((error: unknown) => {
      if (signal.aborted || (error as NodeJS.ErrnoException).code === 'ENOENT') throw error;
      return '';
    });
    const imported = [...String(status).matchAll(/^\[GNUPG:\] IMPORT_OK \d+ (\w+)$/gm)];
    if (imported.length === 0)
      throw invalidSecret(signers, `has no PGP public key in ${name}; give what gpg --armor --export prints`);
    trust.push(...imported.map(([, fingerprint = '']) => `${fingerprint}:6:\n`));
  }
  await gpg(['--import-ownertrust'], trust.join(''));
  return home;
}

const verdicts: Record<string, string> = {
  B: 'its signature does not match its content',
  X: 'its signature has expired',
  Y: 'the key that signed it has expired',
  R: 'the key that signed it is revoked',
};

/** Why the commit is not to be trusted, or undefined if it is. */
export async function distrust(
  verifier: Verifier,
  commit: string,
  signers: Keys,
): Promise<string | undefined> {
  const { local, store } = verifier;
  const allowed = sshSigners(signers);
  if (allowed.length + withSuffix(signers, '.asc').length === 0)
    throw invalidSecret(signers, 'has no public keys; add them under names that end in .asc or .sshpub');
  const fix = `push a commit that is signed by a key in the Secret ${signers.name}`;

  const revision = `${commit}^{commit}`;
  const [header = ''] = String(await local(['cat-file', 'commit', revision])).split('\n\n', 1);
  const field = commit.length === 64 ? 'gpgsig-sha256 ' : 'gpgsig ';
  const format = header
    .split('\n')
    .find((line) => line.startsWith(field))
    ?.slice(field.length);
  if (format === undefined) return `it is not signed; ${fix}`;
  let settings: Settings;
  if (format === '-----BEGIN SSH SIGNATURE-----') {
    settings = { config: [`gpg.ssh.allowedSignersFile=${await store('signers', allowed.join(''))}`] };
  } else if (format === '-----BEGIN PGP SIGNATURE-----') {
    settings = { env: { GNUPGHOME: await pgpKeyring(signers, verifier) } };
  } else {
    return `its signature is neither SSH nor PGP; ${fix}`;
  }

  const report = await local(['log', '-1', '--format=%G? %GK', revision, '--'], undefined, settings);
  const [verdict = '', key] = String(report).trim().split(' ');
  // Only G will do: git calls a signature by an unknown key "good" too, as U.
  if (verdict === 'G') return undefined;
  const cause =
    verdicts[verdict] ?? (key ? `it is signed by the unknown key ${key}` : 'its signature cannot be checked');
  return printable(`${cause}; ${fix}`);
}
