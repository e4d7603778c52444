// A MachineDeployment as an instance type, from the annotations that Cluster Autoscaler reads. Pure.
import { amountOf, type InstanceType, labels } from '../../../crds/index.js';
import { labelKey, labelValue, quantity } from '../../../crds/fields.js';
import type { Cluster, MachineDeployment, Template } from './kinds.js';
import { inheritedLabelsOf } from './manifests.js';

const prefix = 'capacity.cluster-autoscaler.kubernetes.io/';
export const priceAnnotation = 'poolwright.dev/price';

/** For a Cluster with no failure domains. */
const onlyZone = 'default';
/** For an hour, near a public cloud's. Without a price of its own, a type is ranked by these. */
const rates = { cpu: 0.03, gib: 0.004, gpu: 1 };
/** A capacity is nominal. The kernel keeps about this share of the memory, and the kubelet 100Mi. */
const unseenShare = 0.05;

/** Its message is a cause and a next step, joined by a semicolon. */
export class Unusable extends Error {}

function refuse(cause: string, fix: string): never {
  throw new Unusable(`${cause}; ${fix}`);
}

/** Throws Unusable. */
export function instanceTypeOf(
  deployment: MachineDeployment,
  { status }: Template,
  cluster: Cluster,
): InstanceType {
  const { name, labels: own = {}, annotations = {} } = deployment.metadata;
  if (!labelValue.safeParse(name).success)
    refuse("its name cannot be a label's value", 'shorten it to 63 characters');
  const read = (key: string): string | undefined => annotations[prefix + key]?.trim() || undefined;
  const amount = (key: string): string | undefined => {
    const text = read(key);
    if (text !== undefined && !quantity.safeParse(text).success)
      refuse(`its annotation ${prefix}${key} is no quantity`, 'correct it');
    return text;
  };
  const pairs = (key: string, isValue: (value: string) => boolean): [string, string][] =>
    (read(key)?.split(',') ?? [])
      .filter((it) => it.trim())
      .map((pair) => {
        const [name = '', value = ''] = pair.split('=').map((it) => it.trim());
        if (!labelKey.safeParse(name).success || !isValue(value))
          refuse(`its annotation ${prefix}${key} is malformed`, 'write it as a=1,b=2');
        return [name, value];
      });

  const gpuResource = read('gpu-type') ?? 'nvidia.com/gpu';
  const given = Object.entries({
    cpu: amount('cpu'),
    memory: amount('memory'),
    'ephemeral-storage': amount('ephemeral-disk'),
    pods: amount('maxPods'),
    [gpuResource]: amount('gpu-count'),
  }).flatMap(([resource, value]) => (value === undefined ? [] : [[resource, value] as const]));
  const reported = Object.entries(status?.capacity ?? {}).filter(
    ([, value]) => quantity.safeParse(value).success,
  );
  const capacity: InstanceType['capacity'] = { pods: 110, ...Object.fromEntries([...reported, ...given]) };
  const [millis = 0, bytes = 0, gpus = 0] = ['cpu', 'memory', gpuResource].map((it) =>
    amountOf(it, capacity[it] ?? 0),
  );
  if (millis <= 0 || bytes <= 0)
    refuse(
      'neither it nor its infrastructure template gives its capacity',
      `annotate it with ${prefix}cpu and ${prefix}memory`,
    );

  const toNodes = Object.entries(inheritedLabelsOf(deployment)).filter(([key]) => reachesNodes.test(key));
  const { [labels.zone]: namedZone, ...declared } = Object.fromEntries([
    ...toNodes,
    ...pairs('labels', (it) => labelValue.safeParse(it).success),
  ]);
  const { architecture = 'amd64', operatingSystem = 'linux' } = status?.nodeInfo ?? {};
  if ((declared[labels.os] ?? operatingSystem) !== 'linux') refuse('it does not run Linux', 'select another');
  const capacityType = annotations[labels.capacityType] ?? 'on-demand';
  if (!['on-demand', 'spot'].includes(capacityType))
    refuse(`its annotation ${labels.capacityType} is unknown`, 'give on-demand or spot');
  const derived = (millis / 1000) * rates.cpu + (bytes / 2 ** 30) * rates.gib + gpus * rates.gpu;
  const price = Number(annotations[priceAnnotation] ?? derived.toFixed(6));
  if (!(price > 0 && Number.isFinite(price)))
    refuse(
      `its annotation ${priceAnnotation} is no number above zero`,
      'give the price for an hour, such as "0.17"',
    );

  const fixedZone = namedZone ?? deployment.spec.template.spec.failureDomain;
  const zones = fixedZone ? [fixedZone] : domainsOf(cluster);
  return {
    name,
    labels: {
      [labels.arch]: architecture,
      [labels.cpu]: String(Math.ceil(millis / 1000)),
      [labels.memory]: String(Math.round(bytes / 2 ** 20)),
      ...(gpus > 0 && { 'poolwright.dev/instance-gpu-count': String(gpus) }),
      ...declared,
      [labels.imageVariant]: name,
    },
    capacity,
    overhead: { memory: `${Math.ceil((bytes / 2 ** 20) * unseenShare) + 100}Mi` },
    volumeLimits: Object.fromEntries(
      pairs('csi-driver', (it) => /^\d{1,5}$/.test(it)).map(([driver, limit]) => [driver, Number(limit)]),
    ),
    clusterApi: { labels: own },
    offerings: (zones.length > 0 ? zones : [onlyZone]).map((zone) => ({ zone, capacityType, price })),
  };
}

/** The labels of a Machine that Cluster API copies to its Node. */
const reachesNodes =
  /^node-role\.kubernetes\.io\/|(^|\.)(node-restriction\.kubernetes\.io|node\.cluster\.x-k8s\.io)\//;

const domainsOf = ({ status }: Cluster): string[] =>
  (status?.failureDomains ?? []).map(({ name }) => name).sort();

export const failureDomainOf = (
  { spec }: MachineDeployment,
  cluster: Cluster,
  zone: string,
): string | undefined => spec.template.spec.failureDomain ?? domainsOf(cluster).find((it) => it === zone);
