// From Kubernetes 1.36 a node lists its features, and the scheduler keeps a pod off one that lacks what its spec implies.
// The names and the rules are those of k8s.io/component-helpers/nodedeclaredfeatures.

interface Container {
  readonly name: string;
  readonly restartPolicyRules?: readonly { readonly action: string }[];
  readonly volumeMounts?: readonly { readonly name: string; readonly bindMountOptions?: readonly string[] }[];
}

interface PodSpec {
  readonly hostNetwork?: boolean;
  readonly hostUsers?: boolean;
  readonly containers: readonly Container[];
  readonly initContainers?: readonly Container[];
}

const restartsAll = ({ restartPolicyRules }: Container): boolean =>
  restartPolicyRules?.some(({ action }) => action === 'RestartAllContainers') === true;

const hasMountOptions = ({ volumeMounts }: Container): boolean =>
  volumeMounts?.some(({ bindMountOptions }) => bindMountOptions?.length) === true;

/** All that a pod's spec can imply. */
export const impliedFeatures = [
  'RestartAllContainersOnContainerExits',
  'UserNamespacesHostNetworkSupport',
  'VolumeBindMountOptions',
] as const;
const [restartAll, hostNetworkUsers, mountOptions] = impliedFeatures;

/** In order of name. Nothing, for a pod that needs none. */
export function neededFeatures(spec: PodSpec): string[] | undefined {
  const containers = [...spec.containers, ...(spec.initContainers ?? [])];
  const features: string[] = [];
  if (containers.some(restartsAll)) features.push(restartAll);
  if (spec.hostNetwork && spec.hostUsers === false) features.push(hostNetworkUsers);
  if (containers.some(hasMountOptions)) features.push(mountOptions);
  return features.length > 0 ? features : undefined;
}
