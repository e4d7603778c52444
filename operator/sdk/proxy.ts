// HTTPS_PROXY and NO_PROXY, as kubectl reads them. Clusters are often exempted by a range of addresses.
import { BlockList, isIP } from 'node:net';

function names(entry: string, host: string, port: string): boolean {
  const [address = '', bits] = entry.split('/');
  if (isIP(address) && isIP(address) === isIP(host)) {
    const [family, most] = isIP(host) === 6 ? (['ipv6', 128] as const) : (['ipv4', 32] as const);
    const range = new BlockList();
    range.addSubnet(address, Math.min(parseInt(bits ?? '') || (bits === '0' ? 0 : most), most), family);
    return range.check(host, family);
  }
  const [, name = '', only = port] = /^\*?(.*?)(?::(\d+))?$/.exec(entry) ?? [];
  return (
    entry === '*' ||
    (only === port && name !== '' && `.${host}`.endsWith(name.startsWith('.') ? name : `.${name}`))
  );
}

export function proxyFor(server: string, env: NodeJS.ProcessEnv): string | undefined {
  const { protocol, hostname, port } = new URL(server);
  const proxy = env.HTTPS_PROXY || env.https_proxy;
  if (!proxy || protocol !== 'https:') return undefined;
  const exempt = `localhost,127.0.0.0/8,::1,${env.NO_PROXY || env.no_proxy || ''}`.toLowerCase().split(',');
  if (exempt.some((entry) => names(entry.trim(), hostname.replace(/^\[|\]$/g, ''), port || '443')))
    return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}
