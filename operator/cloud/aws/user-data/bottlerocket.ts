// User data for Bottlerocket, which is TOML.
import { parse as parseToml, stringify as toToml, TomlError } from 'smol-toml';
import { kubeletSettings } from '../../kubelet.js';
import type { Boot } from './boot.js';
import { reject, rejectDepth } from './reject.js';

type Table = Record<string, unknown>;

function tableIn(parent: Table, key: string): Table {
  const table = (parent[key] ??= {});
  if (typeof table !== 'object' || Array.isArray(table)) reject(`${key} must be a TOML table`, 'correct it');
  return table as Table;
}

/** The library reads dotted keys to any depth, and cannot write them back. */
const isTooDeep = (value: unknown, levelsLeft = 100): boolean =>
  typeof value === 'object' &&
  value !== null &&
  (levelsLeft === 0 || Object.values(value).some((it) => isTooDeep(it, levelsLeft - 1)));

export function readToml(user: string): Table {
  try {
    const table = parseToml(user, { integersAsBigInt: true });
    return isTooDeep(table) ? rejectDepth() : table;
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    return reject(`line ${error.line} is not valid TOML, which is all that bottlerocket takes`, 'correct it');
  }
}

/** EKS puts the cluster's DNS Service at the tenth address of the service range. */
const dnsAddressIn = (serviceCidr: string): string =>
  serviceCidr.includes(':') ? serviceCidr.replace(/\/\d+$/, 'a') : serviceCidr.replace(/\d+\/\d+$/, '10');

export function forBottlerocket(user: string, boot: Boot): string {
  const document = readToml(user);
  const settings = tableIn(document, 'settings');
  const kubernetes = tableIn(settings, 'kubernetes');
  const { config, labels } = kubeletSettings(boot);
  const { maxPods, kubeReserved, systemReserved, evictionHard, clusterDNS, registerWithTaints } = config;
  const { evictionMaxPodGracePeriod: grace } = config;
  const values = {
    'cluster-name': boot.cluster.name,
    'api-server': boot.cluster.endpoint,
    'cluster-certificate': boot.cluster.certificateAuthority,
    'max-pods': BigInt(maxPods),
    // Left to itself, the node asks the EKS API for minutes, and then guesses.
    'cluster-dns-ip': clusterDNS ?? kubernetes['cluster-dns-ip'] ?? dnsAddressIn(boot.cluster.serviceCidr),
    'eviction-max-pod-grace-period': grace === undefined ? undefined : BigInt(grace),
    'image-gc-high-threshold-percent': config.imageGCHighThresholdPercent?.toString(),
    'image-gc-low-threshold-percent': config.imageGCLowThresholdPercent?.toString(),
    'cpu-cfs-quota-enforced': config.cpuCFSQuota,
  };
  for (const [key, value] of Object.entries(values)) if (value !== undefined) kubernetes[key] = value;
  const taints = new Map<string, string[]>();
  for (const { key, value, effect } of registerWithTaints)
    taints.set(key, [...(taints.get(key) ?? []), `${value ?? ''}:${effect}`]);
  const tables = {
    'kube-reserved': kubeReserved,
    'system-reserved': systemReserved,
    'eviction-hard': evictionHard,
    'eviction-soft': config.evictionSoft,
    'eviction-soft-grace-period': config.evictionSoftGracePeriod,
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
