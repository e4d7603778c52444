// Issues and rotates the webhooks' certificate, and has the API server trust it.
//
// Each certificate signs itself, and all replicas share it through a Secret. A new one is first only trusted, as
// `next`. It is served once the API server has had time to learn of it, and the old one stays trusted until the
// rotation after that. So no replica ever serves what is not trusted, however late it reads the Secret.
import { webcrypto, X509Certificate } from 'node:crypto';
import type { Client } from '../client.js';
import type { Surroundings } from '../informer.js';
import {
  CustomResourceDefinition,
  MutatingWebhookConfiguration,
  Secret,
  ValidatingWebhookConfiguration,
} from '../kinds.js';
import { messageOf } from '../log.js';
import type { Permission } from '../rbac.js';
import { hasCode } from '../transport.js';
import type { CertificateSource, Served } from './server.js';

/** The port of the webhooks, and the Service for which the operator issues their certificate. */
export interface IssuingWebhookOptions {
  port: number;
  /** The certificate is kept beside it, in the Secret `NAME-webhooks`. */
  service: { name: string; namespace: string };
  /** How long each certificate lasts. The next is issued after two thirds of that. Default: 90 days. */
  validFor?: number;
}

type Pems = Partial<Record<'tls.crt' | 'tls.key' | 'next.crt' | 'next.key' | 'previous.crt', string>>;
type Trusting = Pick<Served, 'webhooks' | 'conversions'> & { name: string };

/** For clocks that differ. */
const backdating = 5 * 60_000;
const checkEvery = 60_000;

const secretNameOf = ({ service }: IssuingWebhookOptions): string => `${service.name}-webhooks`;
const crdNamesOf = ({ conversions }: Trusting): string[] =>
  conversions.map(({ plural, group }) => `${plural}.${group}`);
const configurationKindsOf = ({ webhooks }: Trusting): (typeof ValidatingWebhookConfiguration)[] => [
  ...new Set(
    webhooks.map(({ type }) =>
      type === 'validate' ? ValidatingWebhookConfiguration : MutatingWebhookConfiguration,
    ),
  ),
];

export function permissionsToIssue(options: IssuingWebhookOptions, trusting: Trusting): Permission[] {
  const { namespace } = options.service;
  const verbs = ['get', 'patch'] as const;
  return [
    { kind: Secret, namespace, verbs: ['create'] },
    { kind: Secret, namespace, names: [secretNameOf(options)], verbs },
    ...configurationKindsOf(trusting).map((kind) => ({ kind, names: [trusting.name], verbs })),
    ...crdNamesOf(trusting).map((name) => ({ kind: CustomResourceDefinition, names: [name], verbs })),
  ];
}

async function issue(host: string, now: number, validFor: number): Promise<{ cert: string; key: string }> {
  // The library needs this first. Few operators' runs need either.
  await import('reflect-metadata');
  const x509 = await import('@peculiar/x509');
  const algorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
  const keys = await webcrypto.subtle.generateKey(algorithm, true, ['sign', 'verify']);
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: `CN=webhooks ${now}`,
    notBefore: new Date(now - backdating),
    notAfter: new Date(now + validFor),
    signingAlgorithm: algorithm,
    keys,
    extensions: [
      new x509.SubjectAlternativeNameExtension([{ type: 'dns', value: host }]),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
    ],
  });
  const key = x509.PemConverter.encode(
    await webcrypto.subtle.exportKey('pkcs8', keys.privateKey),
    'PRIVATE KEY',
  );
  return { cert: `${certificate.toString('pem')}\n`, key: `${key}\n` };
}

/** The share of its life that has passed. Infinity for one that cannot serve that host. */
function ageOf(pem: string | undefined, host: string, now: number): number {
  try {
    const certificate = new X509Certificate(pem ?? '');
    const from = Date.parse(certificate.validFrom) + backdating;
    return certificate.checkHost(host) ? (now - from) / (Date.parse(certificate.validTo) - from) : Infinity;
  } catch {
    return Infinity;
  }
}

/** The Secret's next content, if it is to change. `isTrusted` says that the API server has been told of all of `pems`. */
async function rotated(
  pems: Pems,
  { service, validFor = 90 * 86_400_000 }: IssuingWebhookOptions,
  now: number,
  isTrusted: boolean,
): Promise<Pems | undefined> {
  const host = `${service.name}.${service.namespace}.svc`;
  const [age, nextAge] = [
    pems['tls.key'] ? ageOf(pems['tls.crt'], host, now) : Infinity,
    ageOf(pems['next.crt'], host, now),
  ];
  const previous = age < Infinity && { 'previous.crt': pems['tls.crt'] };
  if (nextAge < 1 && (age >= 1 || (isTrusted && nextAge > 1 / 12)))
    return { 'tls.crt': pems['next.crt'], 'tls.key': pems['next.key'], ...previous };
  if (age < 2 / 3 || nextAge < 1) return undefined;
  const { cert, key } = await issue(host, now, validFor);
  return age < 1
    ? { ...pems, 'next.crt': cert, 'next.key': key }
    : { 'tls.crt': cert, 'tls.key': key, ...previous };
}

async function trust(client: Client, trusting: Trusting, pems: Pems): Promise<void> {
  const caBundle = Buffer.from([pems['previous.crt'], pems['tls.crt'], pems['next.crt']].join('')).toString(
    'base64',
  );
  const absent = (kind: string, name: string): Error =>
    new Error(`The ${kind} ${name} is missing or has no webhook. Apply the operator's manifests.`);
  for (const kind of configurationKindsOf(trusting)) {
    const { webhooks, metadata } = (await client.get(kind, trusting.name)) ?? {};
    if (!webhooks || !metadata) throw absent(kind.kind, trusting.name);
    if (webhooks.every(({ clientConfig }) => clientConfig.caBundle === caBundle)) continue;
    const changed = webhooks.map((it) => ({ ...it, clientConfig: { ...it.clientConfig, caBundle } }));
    await client.patch(
      kind,
      trusting.name,
      { webhooks: changed },
      { resourceVersion: metadata.resourceVersion },
    );
  }
  for (const name of crdNamesOf(trusting)) {
    const config = (await client.get(CustomResourceDefinition, name))?.spec.conversion?.webhook?.clientConfig;
    if (!config) throw absent(CustomResourceDefinition.kind, name);
    if (config.caBundle !== caBundle)
      await client.patch(CustomResourceDefinition, name, {
        spec: { conversion: { webhook: { clientConfig: { caBundle } } } },
      });
  }
}

/** Any replica may make the next step. If two do at once, one write is refused, and that replica reads again. */
export function issuedCertificate(
  options: IssuingWebhookOptions,
  trusting: Trusting,
  { client, clock, log }: Surroundings,
): CertificateSource {
  const metadata = { name: secretNameOf(options), namespace: options.service.namespace };
  const tell = (pems: Pems): Promise<boolean> =>
    trust(client, trusting, pems).then(
      () => true,
      (error: unknown) => {
        log[hasCode(error, 409) ? 'debug' : 'warn'](
          { error: messageOf(error) },
          'The API server does not trust the webhooks yet',
        );
        return false;
      },
    );
  return async () => {
    for (let attempt = 1; ; attempt++) {
      const secret = await client.get(Secret, metadata.name, metadata.namespace);
      const pems: Pems = Object.fromEntries(
        Object.entries(secret?.data ?? {}).map(([name, value]) => [
          name,
          Buffer.from(value, 'base64').toString(),
        ]),
      );
      const isTrusted = pems['tls.crt'] !== undefined && (await tell(pems));
      const next = await rotated(pems, options, clock.now(), isTrusted);
      if (!next)
        return {
          cert: pems['tls.crt'] ?? '',
          key: pems['tls.key'] ?? '',
          after: isTrusted ? checkEvery : 5000,
        };
      const data = Object.fromEntries(
        Object.entries(next).map(([name, value]) => [name, Buffer.from(value).toString('base64')]),
      );
      const dropped = Object.fromEntries(Object.keys(pems).map((name) => [name, null]));
      await (
        secret
          ? client.patch(
              Secret,
              secret,
              { data: { ...dropped, ...data } },
              { resourceVersion: secret.metadata.resourceVersion },
            )
          : client.create(Secret, { metadata, data })
      ).catch((error: unknown) => {
        if (!hasCode(error, 409) || attempt >= 5) throw error;
      });
    }
  };
}
