// The AWS SDK makes its own connections, and reads no HTTPS_PROXY.
import type { ClientRequestArgs } from 'node:http';
import { Agent } from 'node:https';
import { isIPv6 } from 'node:net';
import type { Duplex } from 'node:stream';
import { HttpsProxyAgent } from 'hpagent';
import { proxyFor } from '../../sdk/proxy.js';

/** Nothing, if no proxy is set. It decides for each host, as NO_PROXY may name the services that have a VPC endpoint. */
export function proxyAgent(env: NodeJS.ProcessEnv): Agent | undefined {
  const proxy = proxyFor('https://any', { ...env, NO_PROXY: '', no_proxy: '' });
  if (proxy === undefined) return undefined;
  class ByHost extends HttpsProxyAgent {
    override createConnection(
      options: ClientRequestArgs,
      done?: (error: Error | null, stream: Duplex) => void,
    ): Duplex | null | undefined {
      const host = options.host ?? '';
      return proxyFor(`https://${isIPv6(host) ? `[${host}]` : host}:${options.port ?? 443}`, env)
        ? super.createConnection(options, done)
        : Agent.prototype.createConnection.call(this, options, done);
    }
  }
  return new ByHost({ proxy, keepAlive: true, maxSockets: 50 });
}
