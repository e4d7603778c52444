// The Machine of a claim, and the clones of its templates. Pure.
import { labels, type Offering, type Taint } from '../../../crds/index.js';
import { labelValue } from '../../../crds/fields.js';
import type { LaunchRequest } from '../cloud.js';
import { kubeletMaySet } from '../kubelet.js';
import {
  type CapiMachine,
  clusterNameLabel,
  type Fields,
  group,
  type MachineDeployment,
  type MachineSpec,
  ownerLabel,
  type Reference,
  type Strings,
  type Template,
} from './kinds.js';

export const offeringAnnotation = 'poolwright.dev/offering';

export const isKubeadm = ({ kind }: Pick<Reference, 'kind'>): boolean => kind === 'KubeadmConfigTemplate';

export const cloneKindOf = (kind: string): string => kind.replace(/Template$/, '');

/** A MachineSet adopts any Machine that it selects, and at zero replicas deletes it. So no label that one selects by is copied. */
export function inheritedLabelsOf({ spec }: MachineDeployment): Strings {
  const isOfSet = (key: string): boolean =>
    key in (spec.selector?.matchLabels ?? {}) ||
    key === 'machine-template-hash' ||
    /^(topology\.)?cluster\.x-k8s\.io\//.test(key);
  return Object.fromEntries(
    Object.entries(spec.template.metadata?.labels ?? {}).filter(([key]) => !isOfSet(key)),
  );
}

/** What a revision fixes of a MachineDeployment. */
export type Recipe = Pick<MachineSpec, 'version' | 'bootstrap' | 'infrastructureRef'>;

export function machineOf(
  name: string,
  deployment: MachineDeployment,
  { version, bootstrap: { configRef, dataSecretName }, infrastructureRef }: Recipe,
  { offering, failureDomain }: { readonly offering: Offering; readonly failureDomain?: string },
): CapiMachine {
  const { clusterName, template } = deployment.spec;
  const toClone = ({ apiGroup, kind }: Reference): Reference => ({ apiGroup, kind: cloneKindOf(kind), name });
  return {
    metadata: {
      name,
      namespace: deployment.metadata.namespace,
      labels: {
        ...inheritedLabelsOf(deployment),
        [clusterNameLabel]: clusterName,
        [ownerLabel]: clusterName,
      },
      annotations: { ...template.metadata?.annotations, [offeringAnnotation]: JSON.stringify(offering) },
    },
    spec: {
      ...template.spec,
      ...{ clusterName, version, failureDomain, providerID: undefined },
      bootstrap: configRef ? { configRef: toClone(configRef) } : { dataSecretName },
      infrastructureRef: toClone(infrastructureRef),
    },
  };
}

/** The Machine owns it from the start, so it goes with the Machine whenever the launch stops. */
export function cloneOf(
  template: Template,
  from: Reference,
  { metadata, spec }: CapiMachine,
): Pick<CapiMachine, 'metadata'> & { spec: Fields } {
  const { metadata: marks, spec: own = {} } = template.spec?.template ?? {};
  const { name, namespace, uid = '' } = metadata;
  return {
    metadata: {
      name,
      namespace,
      labels: { ...marks?.labels, [clusterNameLabel]: spec.clusterName },
      annotations: {
        ...marks?.annotations,
        [`${group}/cloned-from-name`]: from.name,
        [`${group}/cloned-from-groupkind`]: `${from.kind}.${from.apiGroup}`,
      },
      ownerReferences: [{ apiVersion: `${group}/v1beta2`, kind: 'Machine', name, uid }],
    },
    spec: own,
  };
}

/** What the CRD allows. */
const longestArgument = 1024;

interface Argument {
  readonly name: string;
  readonly value: string;
}

interface Join {
  readonly nodeRegistration?: {
    readonly taints?: readonly Taint[];
    /** A map up to v1beta1. */
    readonly kubeletExtraArgs?: readonly Argument[] | Strings;
  };
}

/** A KubeadmConfig's spec, with which the kubelet registers under our labels and taints too. */
export function withRegistration(
  spec: Fields,
  version: string,
  request: Pick<LaunchRequest, 'claim' | 'labels' | 'taints'>,
): Fields {
  const join = (spec.joinConfiguration ?? {}) as Join;
  const { taints = [], kubeletExtraArgs: given = [] } = join.nodeRegistration ?? {};
  const all = Array.isArray(given)
    ? (given as Argument[])
    : Object.entries(given as Strings).map(([name, value]) => ({ name, value }));
  const valuesOf = (flag: string): string[] =>
    all.filter(({ name }) => name === flag).flatMap(({ value }) => value.split(',').filter(Boolean));
  const ours = {
    ...request.labels,
    ...(labelValue.safeParse(request.claim).success && { [labels.claim]: request.claim }),
  };
  const pairs = valuesOf('node-labels').filter(
    (pair) => !Object.hasOwn(ours, pair.split('=')[0]?.trim() ?? ''),
  );
  // The operator adds the rest as the node registers. It finds the node by poolwright's own labels, so those go first.
  const isOwn = ([key]: readonly [string, string]): number => Number(key.startsWith('poolwright.dev/'));
  for (const [key, value] of Object.entries(ours).sort((a, b) => isOwn(b) - isOwn(a)))
    if (kubeletMaySet(key) && [...pairs, `${key}=${value}`].join().length <= longestArgument)
      pairs.push(`${key}=${value}`);
  const merged = new Map([['node-labels', pairs]]);
  const isOurs = ({ key, effect }: Pick<Taint, 'key'> & { effect: string }): boolean =>
    request.taints.some((it) => it.key === key && it.effect === effect);
  // This flag takes the place of the one that kubeadm makes from `taints`.
  if (all.some(({ name }) => name === 'register-with-taints'))
    merged.set('register-with-taints', [
      ...valuesOf('register-with-taints').filter(
        (it) => !isOurs({ key: it.split(/[=:]/)[0] ?? '', effect: it.split(':')[1] ?? '' }),
      ),
      ...request.taints.map(({ key, value, effect }) => `${key}${value ? `=${value}` : ''}:${effect}`),
    ]);
  const args = [
    ...all.filter(({ name }) => !merged.has(name)),
    ...[...merged].flatMap(([name, values]) => (values.length > 0 ? { name, value: values.join(',') } : [])),
  ];
  const nodeRegistration = {
    ...join.nodeRegistration,
    taints: [
      ...taints.filter((it) => !isOurs(it)),
      ...request.taints.map(({ key, value, effect }) => ({ key, value: value || undefined, effect })),
    ],
    kubeletExtraArgs:
      version === 'v1beta1' ? Object.fromEntries(args.map(({ name, value }) => [name, value])) : args,
  };
  return { ...spec, joinConfiguration: { ...join, nodeRegistration } };
}
