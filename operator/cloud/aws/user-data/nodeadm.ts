// User data for AL2023, where nodeadm starts the kubelet.
import { Document, visit } from 'yaml';
import { kubeletSettings, type KubeletSettings } from '../../kubelet.js';
import type { Boot } from './boot.js';
import { multipart, nodeConfigType, part, partsOf } from './mime.js';
import { flagsIn, nodeConfigsIn, nodeConfigVersion } from './node-config.js';

export function forNodeadm(user: string, boot: Boot): string {
  const { name, endpoint, certificateAuthority, serviceCidr } = boot.cluster;
  const theirs = partsOf(user);
  const { config, labels } = kubeletSettings(boot);
  const ours = {
    apiVersion: nodeConfigVersion,
    kind: 'NodeConfig',
    spec: {
      cluster: { name, apiServerEndpoint: endpoint, certificateAuthority, cidr: serviceCidr },
      instance:
        boot.template.aws?.instanceStore === 'RAID0' ? { localStorage: { strategy: 'RAID0' } } : undefined,
      kubelet: {
        config,
        flags: [
          `--node-labels=${labels.map((pair) => pair.join('=')).join()}`,
          ...overridingFlags(flagsIn(nodeConfigsIn(theirs)), config),
        ],
      },
    },
  };
  // Ours goes last, as a later NodeConfig wins.
  return multipart([...theirs, part(nodeConfigType, toYaml(ours))]);
}

/** nodeadm reads YAML 1.1, where a bare `yes` is no text, and more kinds of number than that has, such as `0o17`. */
function toYaml(value: object): string {
  const document = new Document(value, { version: '1.1' });
  visit(document, {
    Scalar(_key, scalar) {
      if (typeof scalar.value === 'string' && /^[-+.]*\d/.test(scalar.value)) scalar.type = 'QUOTE_DOUBLE';
    },
  });
  return document.toString({ lineWidth: 0 });
}

/** A flag beats the kubelet's configuration, and a later flag an earlier one. So we repeat those that the user gives. */
function overridingFlags(theirs: readonly [string, string][], config: KubeletSettings['config']): string[] {
  const pairs = (map: Readonly<Record<string, string>> = {}, between = '='): string =>
    Object.entries(map)
      .map((pair) => pair.join(between))
      .join();
  const given = new Map(theirs);
  // A kubelet's node is refused if two taints share a key and an effect.
  const taints = [
    ...(given.get('register-with-taints')?.split(',').filter(Boolean) ?? []),
    ...config.registerWithTaints.map(
      ({ key, value, effect }) => `${key}${value ? `=${value}` : ''}:${effect}`,
    ),
  ].map((taint) => [taint.replace(/=[^:]*/, ''), taint] as const);
  const ours = {
    'max-pods': String(config.maxPods),
    'kube-reserved': pairs(config.kubeReserved),
    'system-reserved': pairs(config.systemReserved),
    'eviction-hard': pairs(config.evictionHard, '<'),
    'register-with-taints': [...new Map(taints).values()].join(),
  };
  return Object.entries(ours).flatMap(([name, value]) =>
    given.has(name) && value ? `--${name}=${value}` : [],
  );
}
