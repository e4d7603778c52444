// How GitHub and GitLab prove a delivery. Its body is never parsed: what is applied comes from Git alone.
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

/** Nothing, for a request that offers no proof. */
export function deliveryOf(headers: IncomingHttpHeaders): Delivery | undefined {
  const { 'x-hub-signature-256': signature, 'x-gitlab-token': given } = headers;
  if (typeof signature === 'string') {
    return {
      isPush: headers['x-github-event'] === 'push',
      isFrom: (token, body) =>
        same(signature, `sha256=${createHmac('sha256', token).update(body).digest('hex')}`),
    };
  }
  if (typeof given !== 'string') return undefined;
  return {
    isPush: ['Push Hook', 'Tag Push Hook'].includes(String(headers['x-gitlab-event'])),
    isFrom: (token) => same(given, token),
  };
}
