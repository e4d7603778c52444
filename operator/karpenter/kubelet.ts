import { z } from 'zod';
import { kubeletSchema } from '../../crds/template-kubelet.js';
import { kubeletSettingsIn } from '../cloud/aws/user-data/kubelet-settings.js';
import { text, type Field, type Fields } from './field.js';
import type { Image } from './image.js';
import { duration, without } from './short.js';

const { shape } = kubeletSchema;
const { shape: reservation } = shape.kubeReserved.unwrap();
const { keyType: signals, valueType: threshold } = shape.evictionHard.unwrap();
const usual = {
  ...kubeletSchema.parse({}),
  podsPerCore: 0,
  evictionSoft: {},
  evictionSoftGracePeriod: {},
  extraConfig: {},
};

/** Karpenter can work a figure out for each instance type. A quantity has no space, bracket or word in it. */
function readFigure(field: Field, schema: z.ZodType): unknown {
  if (!field.peek(text.regex(/[(*/?]|[a-z]_[a-z]|vcpus/))) return field.read(schema);
  field.ignore();
  field.task('dropped, as a template takes no expression; give a figure, or kubelet.podsPerCore or aws.cni');
  return undefined;
}

/** In the schema's order, so that equal settings give equal text. Other keys stay unread. */
function readKeys(map: Field, keys: readonly string[], value: z.ZodType): Fields {
  return Object.fromEntries(keys.map((key) => [key, readFigure(map.get(key), value)]));
}

export function readKubelet(kubelet: Field): Fields {
  const reserved = (name: string): Fields =>
    readKeys(kubelet.get(name), Object.keys(reservation), reservation.cpu);
  const plain = (name: keyof typeof shape): unknown => readFigure(kubelet.get(name), shape[name]);
  const settings = {
    maxPods: plain('maxPods'),
    clusterDNS: plain('clusterDNS'),
    kubeReserved: reserved('kubeReserved'),
    systemReserved: reserved('systemReserved'),
    evictionHard: readKeys(kubelet.get('evictionHard'), signals.options, threshold),
    podsPerCore: plain('podsPerCore'),
    evictionSoft: readKeys(kubelet.get('evictionSoft'), signals.options, threshold),
    evictionSoftGracePeriod: readKeys(kubelet.get('evictionSoftGracePeriod'), signals.options, duration),
    evictionMaxPodGracePeriod: plain('evictionMaxPodGracePeriod'),
    imageGCHighThresholdPercent: plain('imageGCHighThresholdPercent'),
    imageGCLowThresholdPercent: plain('imageGCLowThresholdPercent'),
    cpuCFSQuota: plain('cpuCFSQuota'),
  };
  const runtime = kubelet.get('containerRuntime');
  if ((runtime.read(text) ?? 'containerd') !== 'containerd') runtime.drop('nodes run containerd');
  const extra = kubelet
    .entries()
    .filter(([key, field]) => !Object.hasOwn(settings, key) && field !== runtime);
  const extraConfig = Object.fromEntries(extra.map(([key, field]) => [key, field.read(z.unknown())]));
  return without(usual, { ...settings, extraConfig });
}

/**
 * What held under Karpenter, as it would be written under `kubelet`. Karpenter always sets the pod limit itself, so only
 * a flag could change that. What has no place there is left to the checks of `validate`.
 */
export function readKubeletIn(userData: Field, { family }: Image): Fields {
  const settings: Record<string, Fields | number> = {};
  for (const { path, value, isFlag } of kubeletSettingsIn(family, userData.peek(text) ?? '')) {
    const [name, key] = path;
    const setting = key === undefined ? Number(value) : { [key]: value };
    if ((name === 'maxPods' && !isFlag) || !kubeletSchema.safeParse({ [name]: setting }).success) continue;
    settings[name] =
      typeof setting === 'number' ? setting : { ...(settings[name] as Fields | undefined), ...setting };
  }
  const names = Object.keys(settings).map((name) => `kubelet.${name}`);
  if (names.length > 0)
    userData.note(`what it sets is repeated as ${names.join(' and ')}, so that nodes are planned with it`);
  return settings;
}

/** Where both set one thing, the second wins. */
export function mergeKubelets(first: Fields = {}, second: Fields = {}): Fields {
  const both = (name: string): unknown =>
    typeof first[name] === 'object'
      ? { ...first[name], ...(second[name] as Fields | undefined) }
      : (second[name] ?? first[name]);
  return without({}, Object.fromEntries(Object.keys(shape).map((name) => [name, both(name)])));
}
