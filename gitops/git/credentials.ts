// A Secret with Flux's keys, or a URL's login, as settings for git. No secret becomes an argument.
import type { Address } from './address.js';
import { invalidSecret, type Keys } from './git.js';
import { appOf, type App } from './github-app.js';
import type { Settings } from './run.js';

export interface Access extends Settings {
  /** What must never be shown, should a server echo it. */
  secrets: readonly string[];
}

/** Writes a private file that lasts for one call, and gives its path. */
export type Store = (name: string, content: string) => Promise<string>;

/** Gives a token of the App's installation. */
type TokenOf = (app: App) => Promise<string>;

// Answers from the environment. Git asks it for one origin only.
const credentialHelper = `!f() { printf 'username=%s\\npassword=%s\\n' "$POOLWRIGHT_GIT_USER" "$POOLWRIGHT_GIT_PASSWORD"; }; f`;

function basic({ origin, username, password }: NonNullable<Address['login']>): Access {
  return {
    // The empty helper clears the list, so that no other helper stores the password.
    config: ['credential.helper=', `credential.${origin}.helper=${credentialHelper}`],
    env: { POOLWRIGHT_GIT_USER: username, POOLWRIGHT_GIT_PASSWORD: password },
    // A user name is a token if it stands alone or is long.
    secrets: [
      Buffer.from(`${username}:${password}`).toString('base64'),
      password,
      !password || username.length >= 20 ? username : '',
    ],
  };
}

function bearer(origin: string, token: string): Access {
  return {
    // Git would send the header on to wherever a redirect leads.
    config: ['credential.helper=', 'http.followRedirects=false'],
    env: {
      GIT_CONFIG_COUNT: '1',
      GIT_CONFIG_KEY_0: `http.${origin}/.extraHeader`,
      GIT_CONFIG_VALUE_0: `Authorization: Bearer ${token}`,
    },
    secrets: [token],
  };
}

/** One line, without the line break that `echo` and editors leave. */
function lineOf(keys: Keys, key: string): string {
  const line = (keys.data[key] ?? '').replace(/[\r\n]+$/, '');
  if (/\p{Cc}/u.test(line)) throw invalidSecret(keys, `has a control character in ${key}; remove it`);
  return line;
}

async function https({ url, login }: Address, keys: Keys, store: Store, tokenOf: TokenOf): Promise<Access> {
  const { origin } = new URL(url);
  const [username = '', password = '', token = ''] = ['username', 'password', 'bearerToken'].map((key) =>
    lineOf(keys, key),
  );
  const { data } = keys;
  const pem = {
    GIT_SSL_CAINFO: 'ca.crt' in data ? 'ca.crt' : 'caFile',
    GIT_SSL_CERT: 'tls.crt',
    GIT_SSL_KEY: 'tls.key',
  };
  const files = Object.entries(pem).filter(([, key]) => data[key]);
  const refuse = (problem: string): never => {
    throw invalidSecret(keys, problem);
  };
  const app = appOf(keys);
  if (!username !== !password) refuse('has only one of username and password; give both');
  if (!data['tls.crt'] !== !data['tls.key']) refuse('has only one of tls.crt and tls.key; give both');
  // Azure DevOps and Bitbucket put a name with no password into the URLs that they show.
  if ([login?.password, password, token, app].filter(Boolean).length > 1)
    refuse('makes for two logins; keep one of password, bearerToken, a GitHub App and a login in spec.url');
  if (!password && !token && !app && files.length === 0)
    refuse('has nothing for HTTPS; give username and password, bearerToken, ca.crt, or tls.crt and tls.key');

  const env: Record<string, string> = {};
  for (const [variable, key] of files) {
    if (!data[key]?.includes('-----BEGIN ')) refuse(`has no PEM text in ${key}; correct it`);
    env[variable] = await store(key, data[key] ?? '');
  }
  const user = app
    ? { origin, username: 'x-access-token', password: await tokenOf(app) }
    : password
      ? { origin, username, password }
      : login;
  const access = token ? bearer(origin, token) : user ? basic(user) : { secrets: [] };
  return { ...access, env: { ...access.env, ...env } };
}

/** Only the Secret's key and hosts count: no agent, and none of the machine's settings. */
async function ssh(keys: Keys, store: Store): Promise<Access> {
  const { identity, known_hosts: hosts } = keys.data;
  if (!identity?.trim() || !hosts?.trim())
    throw invalidSecret(keys, 'needs both identity and known_hosts for SSH; add what is missing');
  if (!identity.includes('PRIVATE KEY-----'))
    throw invalidSecret(keys, 'has no private key in identity; give the file without .pub');
  const password = lineOf(keys, 'password');
  // Paths reach the command as variables, so that none is read as shell text.
  const options = [
    ...['-F /dev/null -i "$POOLWRIGHT_SSH_KEY"', '-oIdentitiesOnly=yes -oIdentityAgent=none'],
    ...['-oUserKnownHostsFile="\\"$POOLWRIGHT_SSH_HOSTS\\""', '-oGlobalKnownHostsFile=/dev/null'],
    ...['-oStrictHostKeyChecking=yes -oUpdateHostKeys=no -oCheckHostIP=no -oLogLevel=ERROR'],
    ...['-oPreferredAuthentications=publickey -oNumberOfPasswordPrompts=1'],
  ];
  const env = {
    // Batch mode would keep ssh from asking for the passphrase.
    GIT_SSH_COMMAND: `ssh ${options.join(' ')} -oBatchMode=${password ? 'no' : 'yes'}`,
    POOLWRIGHT_SSH_KEY: await store('identity', `${identity.trim()}\n`),
    POOLWRIGHT_SSH_HOSTS: await store('known_hosts', `${hosts.trim()}\n`),
    ...(password && {
      SSH_ASKPASS: await store('askpass', `#!/bin/sh\nprintf '%s\\n' "$POOLWRIGHT_GIT_PASSWORD"\n`),
      SSH_ASKPASS_REQUIRE: 'force',
      POOLWRIGHT_GIT_PASSWORD: password,
    }),
  };
  return { env, secrets: [password] };
}

export async function accessTo(
  address: Address,
  keys: Keys | undefined,
  store: Store,
  tokenOf: TokenOf,
): Promise<Access> {
  const { url, login } = address;
  if (!keys) return login ? basic(login) : { secrets: [] };
  if (url.startsWith('https://')) return https(address, keys, store, tokenOf);
  if (url.startsWith('ssh://') || !(url.includes('://') || url.startsWith('/'))) return ssh(keys, store);
  throw invalidSecret(keys, 'is used over HTTPS and SSH only; change spec.url, or remove spec.secretRef');
}
