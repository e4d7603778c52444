import { hasCode, Secret, type Client } from '../../operator/sdk/index.js';
import { GitError, invalidSecret, type Keys } from '../git/git.js';

/** Reads one Secret by name, each time it is needed. None is listed or watched, so `get` is all it takes. */
export async function readSecret(client: Client, namespace: string, name: string): Promise<Keys> {
  const secret = await client.get(Secret, name, namespace).catch((error: unknown) => {
    if (!hasCode(error, 403)) throw error;
    throw invalidSecret({ name }, `may not be read; let the operator get it in the namespace ${namespace}`);
  });
  if (!secret) {
    throw new GitError('SecretNotFound', `The namespace ${namespace} has no Secret ${name}; create it there`);
  }
  // Windows editors add a byte order mark and carriage returns, which ssh takes for part of a key.
  const text = (encoded: string): string =>
    new TextDecoder().decode(Buffer.from(encoded, 'base64')).replaceAll('\r\n', '\n');
  const entries = Object.entries(secret.data ?? {}).map(([key, value]) => [key, text(value)] as const);
  return { name, data: Object.fromEntries(entries) };
}
