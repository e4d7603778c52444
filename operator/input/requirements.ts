// Requirements that the API server accepts, and that no machine could meet.
import {
  capacityTypes,
  group,
  instanceFacts,
  karpenterTwinOf,
  labels,
  NodePool,
  type Catalog,
  type PoolSpec,
} from '../../crds/index.js';
import { nearest, type Manifests, type Problem } from '../../gitops/load/index.js';
import { quote } from '../../gitops/load/problem.js';
import { isFields } from '../../gitops/load/values.js';
import { localCatalog } from '../cloud/local/catalog.js';
import { offeringLabels, zoneLabels } from '../cloud/planning/index.js';
import { some } from '../report/words.js';
import { describeRequirement, meets, type Requirement } from '../snapshot/selectors.js';
import { unmetRequirements, type Unmet } from './unmet-requirements.js';

const instanceLabels = instanceFacts.map((name) => `${group}/instance-${name}`);

const closedValues = new Map<string, readonly string[]>([
  [labels.capacityType, capacityTypes],
  [labels.arch, ['amd64', 'arm64']],
]);

function knownKeys({ instanceTypes }: Catalog): string[] {
  const own = instanceTypes.flatMap((type) =>
    Object.keys(offeringLabels(type, { zone: '', capacityType: '' })),
  );
  return [
    ...new Set([
      ...own,
      ...instanceLabels,
      labels.pool,
      labels.templateHash,
      labels.hostname,
      labels.imageVariant,
      labels.tenancy,
      labels.zoneId,
      ...zoneLabels,
    ]),
  ];
}

/** The label that `key` misspells, or that it names under another prefix, as Karpenter's do. */
function meantKey(key: string, known: readonly string[]): string | undefined {
  if (known.includes(key)) return undefined;
  const nameOf = (label: string): string => label.slice(label.indexOf('/') + 1);
  const isBorrowed = /^(karpenter\.|poolwright|[^/]*$|[^/]*kubernetes\.io\/)/.test(key);
  return (
    nearest(key, known) ?? (isBorrowed ? known.find((label) => nameOf(label) === nameOf(key)) : undefined)
  );
}

/** Without a catalog, only what is wrong in any cloud. Pools may be faulty otherwise; their faults are not repeated. */
export function requirementProblems({ pools }: Manifests, catalog: Catalog | undefined): Problem[] {
  const machineKeys = knownKeys(catalog ?? localCatalog);
  return pools.flatMap((pool) => {
    const written: unknown = pool.object.spec;
    if (!isFields(written) || !Array.isArray(written.requirements)) return [];
    const { shape } = NodePool.spec;
    const ownLabels = isFields(written.labels) ? written.labels : {};
    const known = [...machineKeys, ...Object.keys(ownLabels)];
    const problems: Problem[] = [];
    const sound: { at: number; requirement: PoolSpec['requirements'][number] }[] = [];
    const report = (path: PropertyKey[], cause: string, fix: string): void =>
      void problems.push({ ...pool.placeOf(['spec', 'requirements', ...path]), cause, fix });

    written.requirements.forEach((item: unknown, at) => {
      const [requirement] = shape.requirements.safeParse([item]).data ?? [];
      if (!requirement) return;
      const { key, values } = requirement;
      // Nodes carry Karpenter's names for pods' sake. A pool's defaults, such as on-demand, yield only to ours.
      const ours = machineKeys.find((label) => karpenterTwinOf(label) === key);
      if (ours)
        return report([at, 'key'], `${quote(key)} is Karpenter's name`, `did you mean ${quote(ours)}?`);
      const meant = meantKey(key, known);
      if (meant)
        return report([at, 'key'], `no node has the label ${quote(key)}`, `did you mean ${quote(meant)}?`);
      const allowed = closedValues.get(key) ?? [];
      const before = problems.length;
      values.forEach((value, index) => {
        const near = allowed.includes(value)
          ? undefined
          : value === 'x86_64'
            ? 'amd64'
            : value === 'aarch64'
              ? 'arm64'
              : nearest(value, allowed);
        if (near && allowed.includes(near))
          report([at, 'values', index], `${key} is never ${quote(value)}`, `did you mean ${quote(near)}?`);
      });
      if (problems.length > before) return;
      const rival = sound.find((other) => contradict(other.requirement, requirement));
      if (!rival) return void sound.push({ at, requirement });
      report(
        [at],
        `no value meets both ${describeRequirement(requirement)} and ${describeRequirement(rival.requirement)}`,
        'all requirements must hold, so merge or remove one',
      );
    });

    const base = {
      templateRef: { name: 'any' },
      labels: ownLabels,
      requirements: sound.map((each) => each.requirement),
    };
    const spec = NodePool.spec.safeParse(base).data;
    if (!catalog || !spec) return problems;
    for (const unmet of unmetRequirements(pool.object.metadata.name, spec, catalog)) {
      const at = unmet.index === undefined ? undefined : sound[unmet.index]?.at;
      // The requirement that was left out as faulty may be the one that overrides the default.
      if (at === undefined && sound.length < written.requirements.length) continue;
      report(at === undefined ? [] : [at], ...describeUnmet(unmet));
    }
    return problems;
  });
}

function contradict(a: Requirement, b: Requirement): boolean {
  if (a.key !== b.key) return false;
  const named = [...a.values, ...b.values];
  const neighbours = named.flatMap((value) => [String(Number(value) - 1), String(Number(value) + 1)]);
  const far = [String(Number.MAX_SAFE_INTEGER), String(Number.MIN_SAFE_INTEGER)];
  return ![undefined, ...named, ...neighbours, ...far].some((value) => meets(a, value) && meets(b, value));
}

function describeUnmet({
  requirement,
  index,
  isAlone,
  offered,
  minValues,
}: Unmet): [cause: string, fix: string] {
  if (minValues !== undefined)
    return [
      `minValues asks for ${minValues} values of ${requirement.key}, and the types that the pool allows have ${offered.length}`,
      'lower it, or widen the requirements',
    ];
  const text = describeRequirement(requirement);
  const choices = some(
    offered.toSorted((a, b) => a.localeCompare(b, 'en', { numeric: true })),
    8,
  );
  if (index === undefined)
    return [
      `no instance type meets these requirements and the default ${text}`,
      `add a requirement on ${requirement.key}, which can be ${choices}`,
    ];
  const cause = `no instance type meets ${text}${isAlone ? '' : ' and the requirements above it'}`;
  if (offered.length === 0) return [cause, fixForMissingLabel(requirement.key, isAlone)];
  const meant =
    isAlone && requirement.operator === 'In'
      ? requirement.values.map((value) => nearest(value, offered)).find(Boolean)
      : undefined;
  return [cause, meant ? `did you mean ${quote(meant)}?` : `the catalog offers ${choices}`];
}

/** A label under spec.labels is only a name. For a fact of the hardware, it would be refused, or be a lie. */
function fixForMissingLabel(key: string, isAlone: boolean): string {
  if (!isAlone) return 'none of the types that those allow has that label; widen them, or remove this one';
  const isOfHardware =
    /^(poolwright\.dev|karpenter\.k8s\.aws|nvidia\.com)\/|(^|\/)instance-|^node\.kubernetes\.io\//.test(key);
  return isOfHardware
    ? `the catalog does not say that of any type; remove this, or choose the types by ${labels.family}`
    : 'none has that label; to put it on the nodes, write it under spec.labels';
}
