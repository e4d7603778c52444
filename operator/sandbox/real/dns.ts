// The cluster's DNS: A records for Services, and for the pods behind a headless one. No other name exists.
import type { Socket } from 'node:dgram';
import { AUTHORITATIVE_ANSWER, decode, encode, RECURSION_AVAILABLE } from 'dns-packet';
import { type Client, defineKind, type KubeObject, Service } from '../../sdk/index.js';
import { clusterDomain } from './addresses.js';

const EndpointSlice = defineKind<
  KubeObject & {
    endpoints?: { addresses: string[]; hostname?: string; conditions?: { ready?: boolean } }[] | null;
  }
>({
  group: 'discovery.k8s.io',
  version: 'v1',
  kind: 'EndpointSlice',
  plural: 'endpointslices',
  namespaced: true,
});

const pattern = new RegExp(`^(?:([a-z0-9-]+)\\.)?([a-z0-9-]+)\\.([a-z0-9-]+)\\.svc\\.${clusterDomain}$`);
const noSuchName = 3;

async function addressesOf(client: Client, query: string): Promise<string[]> {
  const [, hostname, name, namespace] = pattern.exec(query.toLowerCase()) ?? [];
  const address = name && (await client.get(Service, name, namespace))?.spec?.clusterIP;
  if (!address) return [];
  if (address !== 'None') return hostname ? [] : [address];
  const slices = await client.list(EndpointSlice, {
    namespace,
    labelSelector: `kubernetes.io/service-name=${name}`,
  });
  return slices
    .flatMap(({ endpoints }) => endpoints ?? [])
    .filter(
      (endpoint) => endpoint.conditions?.ready !== false && (!hostname || endpoint.hostname === hostname),
    )
    .flatMap(({ addresses }) => addresses);
}

async function answer(client: Client, packet: Buffer): Promise<Buffer> {
  const { id, questions = [] } = decode(packet);
  const { name = '', type } = questions[0] ?? {};
  const addresses = await addressesOf(client, name);
  return encode({
    id,
    type: 'response',
    flags: AUTHORITATIVE_ANSWER | RECURSION_AVAILABLE | (addresses.length > 0 ? 0 : noSuchName),
    questions,
    answers: type === 'A' ? addresses.map((data) => ({ type, name, ttl: 1, data })) : [],
  });
}

export function serveDns(socket: Socket, client: Client): void {
  socket.on('error', () => undefined);
  socket.on('message', (packet, { address, port }) => {
    // A resolver asks again if no answer comes.
    answer(client, packet)
      .then((reply) => socket.send(reply, port, address))
      .catch(() => undefined);
  });
}
