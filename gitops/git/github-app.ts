// A GitHub App's key, exchanged for short-lived tokens that may only read.
import { createPrivateKey, sign, type KeyObject } from 'node:crypto';
import { z } from 'zod';
import { digest } from '../../crds/index.js';
import { printable } from '../load/index.js';
import { GitError, invalidSecret, type Keys } from './git.js';

export interface App {
  secret: Keys;
  id: string;
  key: KeyObject;
  installation: { id: string } | { owner: string };
  /** With no "/" at its end. */
  api: string;
}

const minute = 60_000;
/** A fetch that starts with a token must not outlive it. */
const renewBefore = 10 * minute;

function rsaKeyOf(pem: string): KeyObject | undefined {
  try {
    const key = createPrivateKey(pem);
    return key.asymmetricKeyType === 'rsa' ? key : undefined;
  } catch {
    return undefined;
  }
}

/** Nothing, if the Secret has none of Flux's keys for an App. */
export function appOf(secret: Keys): App | undefined {
  if (!Object.keys(secret.data).some((name) => name.startsWith('githubApp'))) return undefined;
  const [id, pem, installation, owner, base] = [
    'ID',
    'PrivateKey',
    'InstallationID',
    'InstallationOwner',
    'BaseURL',
  ].map((name) => secret.data[`githubApp${name}`]?.trim() || undefined);
  if (!id || !pem)
    throw invalidSecret(secret, 'needs both githubAppID and githubAppPrivateKey; add what is missing');
  if (!installation === !owner)
    throw invalidSecret(
      secret,
      'needs exactly one of githubAppInstallationID and githubAppInstallationOwner; correct it',
    );
  if (installation && !/^\d+$/.test(installation))
    throw invalidSecret(secret, 'has no number in githubAppInstallationID; correct it');
  if (owner && !/^[\w-]+$/.test(owner))
    throw invalidSecret(
      secret,
      'has no name of a user or an organisation in githubAppInstallationOwner; correct it',
    );
  const key = rsaKeyOf(pem);
  if (!key)
    throw invalidSecret(
      secret,
      'has no RSA private key in githubAppPrivateKey; give the .pem file from GitHub',
    );
  const url = URL.parse(base ?? 'https://api.github.com');
  if (url?.protocol !== 'https:' || url.href !== url.origin + url.pathname)
    throw invalidSecret(secret, 'has no plain HTTPS address in githubAppBaseURL; write https://HOST/api/v3');
  return {
    secret,
    id,
    key,
    installation: installation ? { id: installation } : { owner: owner ?? '' },
    api: url.href.replace(/\/+$/, ''),
  };
}

/** GitHub refuses one that is from the future or lasts over ten minutes, so both ends allow for a wrong clock. */
function jwtOf({ id, key }: App, now: number): string {
  const seconds = Math.floor(now / 1000);
  const claims = { iss: id, iat: seconds - 60, exp: seconds + 8 * 60 };
  const text = [{ alg: 'RS256', typ: 'JWT' }, claims]
    .map((it) => Buffer.from(JSON.stringify(it)).toString('base64url'))
    .join('.');
  return `${text}.${sign('sha256', Buffer.from(text), key).toString('base64url')}`;
}

const installationSchema = z.object({ id: z.int() });
const tokenSchema = z.object({
  token: z.string().regex(/^[!-~]+$/),
  expires_at: z.iso.datetime({ offset: true }),
});

/** Gives nothing for a 404. With a body, it is a POST. */
async function ask<T>(
  app: App,
  jwt: string,
  path: string,
  schema: z.ZodType<T>,
  { body, signal }: { body?: object; signal: AbortSignal },
): Promise<T | undefined> {
  const { EnvHttpProxyAgent, request } = await import('undici');
  const { 'ca.crt': newer, caFile, 'tls.crt': cert, 'tls.key': key } = app.secret.data;
  const tls = { ca: newer ?? caFile, cert, key };
  const dispatcher = new EnvHttpProxyAgent({ connect: tls, requestTls: tls, maxResponseSize: 1024 * 1024 });
  const safe = (text: string): string => printable(text.replaceAll(jwt, '***').slice(0, 300));
  const outage = (cause: string): GitError =>
    new GitError(
      'FetchFailed',
      `Cannot get a token from ${app.api}: ${safe(cause)}; check githubAppBaseURL and the server`,
    );
  let status: number, answer: unknown;
  try {
    const response = await request(app.api + path, {
      dispatcher,
      signal,
      method: body ? 'POST' : 'GET',
      body: body && JSON.stringify(body),
      headers: {
        accept: 'application/vnd.github+json',
        authorization: `Bearer ${jwt}`,
        'content-type': 'application/json',
        'user-agent': 'poolwright',
      },
    });
    status = response.statusCode;
    answer = await response.body.json().catch(() => undefined);
  } catch (error) {
    throw outage((error as Error).message);
  } finally {
    await dispatcher.destroy();
  }
  if (status === 404) return undefined;
  const said = `${status} ${z.object({ message: z.string() }).safeParse(answer).data?.message ?? ''}`.trim();
  if (status === 401 || status === 422) {
    const fix =
      status === 401 ? "check githubAppID, the key and this machine's clock" : 'let the App read contents';
    throw invalidSecret(app.secret, `names a GitHub App that ${app.api} refused (${safe(said)}); ${fix}`);
  }
  const { data } = schema.safeParse(answer);
  if (status >= 300 || !data) throw outage(`it answered ${said}`);
  return data;
}

async function newToken(app: App, now: number, signal: AbortSignal): Promise<z.output<typeof tokenSchema>> {
  const jwt = jwtOf(app, now);
  const { installation } = app;
  const find = async (path: string): Promise<number | undefined> =>
    (await ask(app, jwt, `${path}/installation`, installationSchema, { signal }))?.id;
  const id =
    'id' in installation
      ? installation.id
      : ((await find(`/orgs/${installation.owner}`)) ?? (await find(`/users/${installation.owner}`)));
  const body = { permissions: { contents: 'read' } };
  const token =
    id !== undefined &&
    (await ask(app, jwt, `/app/installations/${id}/access_tokens`, tokenSchema, { body, signal }));
  if (token) return token;
  throw invalidSecret(
    app.secret,
    `names an installation that ${app.api} does not know; install the App, or correct the Secret`,
  );
}

/** One token for each remote, in memory alone. */
export class AppTokens {
  readonly #now: () => number;
  readonly #held = new Map<string, { secret: string; token: string; expires: number }>();

  constructor(now: () => number) {
    this.#now = now;
  }

  async of(key: string, app: App, signal: AbortSignal): Promise<string> {
    const secret = digest(app.secret.data, 32);
    const held = this.#held.get(key);
    if (held?.secret === secret && this.#now() < held.expires - renewBefore) return held.token;
    const { token, expires_at } = await newToken(app, this.#now(), signal);
    this.#held.set(key, { secret, token, expires: Date.parse(expires_at) });
    return token;
  }

  forget(key: string): void {
    this.#held.delete(key);
  }
}
