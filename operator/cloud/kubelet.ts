// What a provider tells a machine's kubelet. AWS and the sandbox's real machines share it, so a real kubelet checks it.
import { amountsOf, byKey, type InstanceType, type Taint, type TemplateSpec } from '../../crds/index.js';

export interface KubeletInput {
  readonly template: TemplateSpec;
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

/** A kubelet will not start with most of Kubernetes' own labels. The operator adds those as the node registers. */
const kubeletMaySet = (key: string): boolean =>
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
  const systemReserved = asText(kubelet.systemReserved);
  const config = {
    maxPods: kubelet.maxPods ?? Number(type.capacity.pods ?? 110),
    kubeReserved: { ...reserved, ...asText(kubelet.kubeReserved) },
    systemReserved: Object.keys(systemReserved).length > 0 ? systemReserved : undefined,
    evictionHard: { ...thresholds, ...asText(kubelet.evictionHard) },
    clusterDNS: kubelet.clusterDNS.length > 0 ? kubelet.clusterDNS : undefined,
    registerWithTaints: taints
      .map((taint) => [`${taint.key} ${taint.effect}`, taint] as const)
      .sort(byKey)
      .map(([, { key, value, effect }]) => ({ key, value: value || undefined, effect })),
  };
  return {
    config,
    labels: Object.entries(labels)
      .filter(([key]) => kubeletMaySet(key))
      .sort(byKey),
  };
}
