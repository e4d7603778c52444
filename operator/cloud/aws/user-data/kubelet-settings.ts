// The settings in user data that decide how much a node holds. The planner never sees user data, so they belong under
// `kubelet`. `validate` refuses those that differ from what is there, and `import` copies them there.
import { z } from 'zod';
import { parseQuantity, type TemplateSpec } from '../../../../crds/index.js';
import { TemplateRejected } from '../../cloud.js';
import { cleaned } from './boot.js';
import { readToml } from './bottlerocket.js';
import { partsOf } from './mime.js';
import { flagsIn, nodeConfigsIn } from './node-config.js';

export interface FoundSetting {
  /** Its place under `kubelet`, such as `['kubeReserved', 'cpu']`, or a name that has none there. */
  readonly path: readonly [string] | readonly [string, string];
  readonly value: string;
  /** It is a flag of the kubelet, and so beats any configuration. */
  readonly isFlag: boolean;
}

/** By its name in a KubeletConfiguration, what a flag and Bottlerocket call it. */
const dashed = {
  maxPods: 'max-pods',
  podsPerCore: 'pods-per-core',
  kubeReserved: 'kube-reserved',
  systemReserved: 'system-reserved',
  evictionHard: 'eviction-hard',
} as const;

const map = z.record(z.string(), z.unknown());
const scalar = z.union([z.string(), z.number(), z.bigint()]).transform(String);

function settingsOf(field: string, value: unknown, isFlag = false): FoundSetting[] {
  const entries = Object.entries(map.safeParse(value).data ?? { '': value });
  return entries.flatMap(([key, each]) => {
    const text = scalar.safeParse(each).data;
    return text === undefined ? [] : { path: key ? [field, key] : [field], value: text, isFlag };
  });
}

function inNodeConfigs(userData: string): FoundSetting[] {
  const configs = nodeConfigsIn(partsOf(userData));
  const configured = configs.flatMap(({ kubelet }) => [
    ...Object.keys(dashed).flatMap((field) => settingsOf(field, kubelet?.config?.[field])),
    ...settingsOf('maxPodsExpression', kubelet?.maxPodsExpression || undefined),
  ]);
  const flagged = flagsIn(configs).flatMap(([name, text]) => {
    if (name === 'register-with-taints') return settingsOf('registerWithTaints', text, true);
    const [field] = Object.entries(dashed).find(([, flag]) => flag === name) ?? [];
    const pairs = text.split(',').map((pair) => pair.split(/[=<]/));
    return field ? settingsOf(field, /[=<]/.test(text) ? Object.fromEntries(pairs) : text, true) : [];
  });
  return [...configured, ...flagged];
}

function inToml(userData: string): FoundSetting[] {
  const kubernetes = z.object({ settings: z.object({ kubernetes: map }) }).safeParse(readToml(userData)).data
    ?.settings.kubernetes;
  return Object.entries(dashed).flatMap(([field, key]) => settingsOf(field, kubernetes?.[key]));
}

/** Of two for one place, the one that wins. Nothing for user data that cannot be read, which is reported elsewhere. */
export function kubeletSettingsIn(family: TemplateSpec['image']['family'], userData: string): FoundSetting[] {
  try {
    const found =
      family === 'custom' ? [] : (family === 'al2023' ? inNodeConfigs : inToml)(cleaned(userData));
    return [...new Map(found.map((it) => [it.path.join(), it])).values()];
  } catch (error) {
    if (!(error instanceof TemplateRejected)) throw error;
    return [];
  }
}

function isSameAmount(a: string, b: string): boolean {
  try {
    return a === b || parseQuantity(a) === parseQuantity(b);
  } catch {
    return false;
  }
}

const elsewhere: Readonly<Record<string, string>> = {
  maxPodsExpression: 'remove it, and set kubelet.maxPods, kubelet.podsPerCore or aws.cni',
  registerWithTaints: "remove that flag, and write the taints under the pool's taints or startupTaints",
};
/** What else these maps can hold changes no node's room. */
const plannedKeys = [
  'cpu',
  'memory',
  'ephemeral-storage',
  'memory.available',
  'nodefs.available',
  'nodefs.inodesFree',
];

/** One for each setting that the plan would not know of. */
export function unplannedSettings({ image, userData, kubelet }: TemplateSpec): TemplateRejected[] {
  return kubeletSettingsIn(image.family, userData).flatMap(({ path, value }) => {
    const [field, key] = path;
    if (key !== undefined && !plannedKeys.includes(key)) return [];
    const [own] = settingsOf(field, Reflect.get(kubelet, field)).filter((it) => it.path[1] === key);
    if (own ? isSameAmount(own.value, value) : field === 'podsPerCore' && value === '0') return [];
    const isKept = !own && ['systemReserved', 'podsPerCore', 'registerWithTaints'].includes(field);
    const name = path.join('.');
    return new TemplateRejected(
      `userData: it sets the kubelet's ${name}, which ${isKept ? 'the plan would not know of' : "poolwright's own setting overrides"}`,
      { path: ['userData'], fix: elsewhere[field] ?? `move it to kubelet.${name}` },
    );
  });
}
