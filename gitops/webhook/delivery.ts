// How a forge proves a delivery. Its body is never parsed: what is applied comes from Git alone.
import { createHash, createHmac, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';

export interface Delivery {
  /** Whether a branch or a tag may have moved. */
  isPush: boolean;
  isFrom(token: string, body: Buffer): boolean;
}

/** Digests have one length, so the time taken tells nothing of either text. */
function same(a: string, b: string): boolean {
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
  return timingSafeEqual(digest(a), digest(b));
}

type Proof = Delivery['isFrom'];

const hmac = (key: string | Buffer, ...parts: (string | Buffer)[]): Buffer =>
  parts.reduce((sum, part) => sum.update(part), createHmac('sha256', key)).digest();

/** GitLab's signing token. During a rotation the header holds several signatures. */
function signedByGitLab(
  signatures: string,
  { 'webhook-id': id, 'webhook-timestamp': time }: IncomingHttpHeaders,
): Proof {
  return (token, body) => {
    // Any other token could decode to no bytes at all.
    const key = /^whsec_([\w+/]{16,}=*)$/.exec(token)?.[1];
    if (!key) return false;
    const expected = `v1,${hmac(Buffer.from(key, 'base64'), `${String(id)}.${String(time)}.`, body).toString('base64')}`;
    return signatures.split(' ').some((it) => same(it, expected));
  };
}

const pushEvents = {
  'x-github-event': ['push'],
  'x-gitlab-event': ['Push Hook', 'Tag Push Hook'],
  // Bitbucket Cloud, and Data Center.
  'x-event-key': ['repo:push', 'repo:refs_changed'],
};

/** Nothing, for a request that offers no proof. Gitea sends GitHub's headers. */
export function deliveryOf(headers: IncomingHttpHeaders): Delivery | undefined {
  const signature = headers['x-hub-signature-256'] ?? headers['x-hub-signature'];
  const { 'x-gitlab-token': given, 'webhook-signature': signatures } = headers;
  const proofs: Proof[] = [];
  if (typeof signature === 'string')
    proofs.push((token, body) => same(signature, `sha256=${hmac(token, body).toString('hex')}`));
  if (typeof given === 'string') proofs.push((token) => same(given, token));
  if (typeof signatures === 'string') proofs.push(signedByGitLab(signatures, headers));
  if (proofs.length === 0) return undefined;
  return {
    isPush: Object.entries(pushEvents).some(([name, events]) => events.includes(String(headers[name]))),
    isFrom: (token, body) => proofs.some((proof) => proof(token, body)),
  };
}
