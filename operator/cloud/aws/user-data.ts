// What a machine boots with: the user's data, merged with what joins it to the cluster. Pure, and free of the SDK.
import { parse as parseToml, stringify as toToml, TomlError } from 'smol-toml';
import { parseAllDocuments, stringify as toYaml } from 'yaml';
import { TemplateRejected } from '../cloud.js';
import { kubeletSettings, type KubeletInput } from '../kubelet.js';

export interface ClusterFacts {
  readonly name: string;
  readonly endpoint: string;
  /** Base64 of PEM. */
  readonly certificateAuthority: string;
  readonly serviceCidr: string;
  readonly version: string;
}

export interface Boot extends KubeletInput {
  readonly cluster: ClusterFacts;
}

const mostBytes = 16_384;
const boundary = 'poolwright-part';

/** Throws TemplateRejected. It quotes nothing of the user's, as boot data may hold secrets. */
export function userDataFor(boot: Boot): string {
  const { image, userData } = boot.template;
  const clean = userData.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n');
  const merge = { al2023: forNodeadm, bottlerocket: forBottlerocket, custom: () => clean }[image.family];
  const text = merge(clean, boot);
  const bytes = Buffer.byteLength(text);
  if (bytes > mostBytes)
    reject(
      `it comes to ${bytes} bytes with the settings that join the cluster, and EC2 takes ${mostBytes} (16 KB)`,
      'shorten it, or have it fetch the rest',
    );
  return text;
}

function reject(cause: string, fix: string): never {
  throw new TemplateRejected(`userData: ${cause}`, { path: ['userData'], fix });
}

function forNodeadm(user: string, boot: Boot): string {
  const { name, endpoint, certificateAuthority, serviceCidr } = boot.cluster;
  const kubelet = kubeletSettings(boot);
  const labels = kubelet.labels.map((pair) => pair.join('='));
  const config = {
    apiVersion: 'node.eks.aws/v1alpha1',
    kind: 'NodeConfig',
    spec: {
      cluster: { name, apiServerEndpoint: endpoint, certificateAuthority, cidr: serviceCidr },
      instance:
        boot.template.aws?.instanceStore === 'RAID0' ? { localStorage: { strategy: 'RAID0' } } : undefined,
      kubelet: {
        config: kubelet.config,
        flags: [`--node-labels=${labels.join()}`],
      },
    },
  };
  // Ours goes last, as a later NodeConfig wins. nodeadm reads YAML 1.1, where a bare `yes` is no text.
  const parts = [
    ...partsOf(user),
    part('application/node.eks.aws', toYaml(config, { version: '1.1', lineWidth: 0 })),
  ];
  if (parts.some((each) => each.includes(`--${boundary}`)))
    reject(`it holds --${boundary}, which separates its parts`, 'remove that');
  const head = `MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="${boundary}"\n\n`;
  return `${head}${parts.map((each) => `--${boundary}\n${each}\n`).join('')}--${boundary}--\n`;
}

const part = (type: string, body: string): string => `Content-Type: ${type}; charset="utf-8"\n\n${body}`;

function partsOf(user: string): string[] {
  const text = user.trimStart();
  if (text === '') return [];
  if (text.startsWith('#!')) return [part('text/x-shellscript', text)];
  if (text.startsWith('#cloud-config')) return [part('text/cloud-config', text)];
  if (text.startsWith('#cloud-boothook')) return [part('text/cloud-boothook', text)];
  if (/^(MIME-Version|Content-Type):/i.test(text)) return mimeParts(text);
  const configs = parseAllDocuments(user).filter(({ contents }) => contents?.toString() !== 'null');
  const [error] = configs.flatMap(({ errors }) => errors);
  if (error || configs.some((config) => config.get('kind') !== 'NodeConfig'))
    reject(
      error ? `line ${error.linePos?.[0].line ?? 1} is not valid YAML` : 'its kind is unknown',
      'for al2023 give a script that starts with #!, a #cloud-config, a NodeConfig or a MIME multipart document',
    );
  return configs.map((config) => part('application/node.eks.aws', config.toString()));
}

/** Each part as it was written, headers and all. */
function mimeParts(text: string): string[] {
  const [, quoted, bare] = /boundary=(?:"([^"]+)"|([^\s;]+))/i.exec(text.split('\n\n')[0] ?? '') ?? [];
  const theirs =
    quoted ??
    bare ??
    reject('its MIME header names no boundary', 'add Content-Type: multipart/mixed; boundary="…"');
  const parts: string[][] = [];
  for (const line of text.split('\n')) {
    if (line.trimEnd() === `--${theirs}--`) return parts.map((lines) => lines.join('\n'));
    if (line.trimEnd() === `--${theirs}`) parts.push([]);
    else parts.at(-1)?.push(line);
  }
  return reject('its MIME document never ends', 'close it with the boundary between two pairs of dashes');
}

type Table = Record<string, unknown>;

function tableIn(parent: Table, key: string): Table {
  const table = (parent[key] ??= {});
  if (typeof table !== 'object' || Array.isArray(table)) reject(`${key} must be a TOML table`, 'correct it');
  return table as Table;
}

function forBottlerocket(user: string, boot: Boot): string {
  let document: Table;
  try {
    document = parseToml(user, { integersAsBigInt: true });
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    reject(`line ${error.line} is not valid TOML, which is all that bottlerocket takes`, 'correct it');
  }
  const settings = tableIn(document, 'settings');
  const kubernetes = tableIn(settings, 'kubernetes');
  const { config, labels } = kubeletSettings(boot);
  const { maxPods, kubeReserved, systemReserved, evictionHard, clusterDNS, registerWithTaints } = config;
  Object.assign(kubernetes, {
    'cluster-name': boot.cluster.name,
    'api-server': boot.cluster.endpoint,
    'cluster-certificate': boot.cluster.certificateAuthority,
    'max-pods': BigInt(maxPods),
    ...(clusterDNS && { 'cluster-dns-ip': clusterDNS }),
  });
  const taints = new Map<string, string[]>();
  for (const { key, value, effect } of registerWithTaints)
    taints.set(key, [...(taints.get(key) ?? []), `${value ?? ''}:${effect}`]);
  const tables = {
    'kube-reserved': kubeReserved,
    'system-reserved': systemReserved,
    'eviction-hard': evictionHard,
    'node-labels': Object.fromEntries(labels),
    'node-taints': Object.fromEntries(taints),
  };
  for (const [key, ours] of Object.entries(tables)) if (ours) Object.assign(tableIn(kubernetes, key), ours);
  if (boot.template.aws?.instanceStore === 'RAID0') {
    const storage = ['apiclient', 'ephemeral-storage'];
    tableIn(settings, 'bootstrap-commands')['000-instance-store'] = {
      commands: [
        [...storage, 'init'],
        [...storage, 'bind', '--dirs', '/var/lib/containerd', '/var/lib/kubelet', '/var/log/pods'],
      ],
      essential: true,
      mode: 'always',
    };
  }
  return toToml(document, { numbersAsFloat: true });
}
