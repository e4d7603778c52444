// What a provider tells a machine's kubelet. AWS and the sandbox's real machines share it, so a real kubelet checks it.
import {
  amountsOf,
  byKey,
  type InstanceType,
  parseDuration,
  type Taint,
  type TemplateSpec,
} from '../../crds/index.js';
import { podLimitOf } from './planning/pod-limit.js';

export interface KubeletInput {
  readonly template: TemplateSpec;
  /** As `asLaunched` gives it. */
  readonly type: Pick<InstanceType, 'capacity' | 'overhead'>;
  readonly labels: Readonly<Record<string, string>>;
  readonly taints: readonly Taint[];
}

export interface KubeletSettings {
  /** Fields of a KubeletConfiguration. */
  readonly config: {
    readonly maxPods: number;
    readonly kubeReserved: Readonly<Record<string, string>>;
    readonly systemReserved: Readonly<Record<string, string>> | undefined;
    readonly evictionHard: Readonly<Record<string, string>>;
    readonly clusterDNS: readonly string[] | undefined;
    readonly registerWithTaints: readonly Taint[];
    readonly evictionSoft?: Readonly<Record<string, string>>;
    readonly evictionSoftGracePeriod?: Readonly<Record<string, string>>;
    readonly evictionMaxPodGracePeriod?: number;
    readonly imageGCHighThresholdPercent?: number;
    readonly imageGCLowThresholdPercent?: number;
    readonly cpuCFSQuota?: boolean;
  };
  /** For `--node-labels`, sorted by key. */
  readonly labels: readonly (readonly [string, string])[];
}

const asText = (values: object): Record<string, string> =>
  Object.fromEntries(
    Object.entries(values)
      .filter(([, value]) => value !== undefined)
      .map(([key, value]) => [key, String(value)] as const)
      .sort(byKey),
  );

const unlessEmpty = (values: Record<string, string>): Record<string, string> | undefined =>
  Object.keys(values).length > 0 ? values : undefined;

/** A kubelet will not start with most of Kubernetes' own labels. The operator adds those as the node registers. */
export const kubeletMaySet = (key: string): boolean =>
  !/(^|\.)(kubernetes|k8s)\.io\//.test(key) || /(^|\.)(node|kubelet)\.kubernetes\.io\//.test(key);

/** Spells out what `machineShape` assumes, so that the node reports what was planned. */
export function kubeletSettings({
  template: { kubelet },
  type,
  labels,
  taints,
}: KubeletInput): KubeletSettings {
  const { cpu = 0, memory = 0 } = amountsOf(type.overhead);
  const reserved = {
    cpu: `${cpu}m`,
    memory: `${Math.max(0, Math.ceil(memory / 2 ** 20) - 100)}Mi`,
    'ephemeral-storage': '1Gi',
  };
  const thresholds = { 'memory.available': '100Mi', 'nodefs.available': '10%', 'nodefs.inodesFree': '5%' };
  // A kubelet knows no days.
  const gracePeriods = Object.entries(kubelet.evictionSoftGracePeriod ?? {}).map(
    ([signal, period]) => [signal, `${parseDuration(period) / 1000}s`] as const,
  );
  const config = {
    ...Object.fromEntries(Object.entries(kubelet.extraConfig ?? {}).sort(byKey)),
    maxPods: podLimitOf(type, kubelet),
    kubeReserved: { ...reserved, ...asText(kubelet.kubeReserved) },
    systemReserved: unlessEmpty(asText(kubelet.systemReserved)),
    evictionHard: { ...thresholds, ...asText(kubelet.evictionHard) },
    clusterDNS: kubelet.clusterDNS.length > 0 ? kubelet.clusterDNS : undefined,
    registerWithTaints: taints
      .map((taint) => [`${taint.key} ${taint.effect}`, taint] as const)
      .sort(byKey)
      .map(([, { key, value, effect }]) => ({ key, value: value || undefined, effect })),
    evictionSoft: unlessEmpty(asText(kubelet.evictionSoft ?? {})),
    evictionSoftGracePeriod: unlessEmpty(asText(Object.fromEntries(gracePeriods))),
    evictionMaxPodGracePeriod: kubelet.evictionMaxPodGracePeriod,
    imageGCHighThresholdPercent: kubelet.imageGCHighThresholdPercent,
    imageGCLowThresholdPercent: kubelet.imageGCLowThresholdPercent,
    cpuCFSQuota: kubelet.cpuCFSQuota,
  };
  return {
    config,
    labels: Object.entries(labels)
      .filter(([key]) => kubeletMaySet(key))
      .sort(byKey),
  };
}
