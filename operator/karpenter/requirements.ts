// Karpenter treats a pool's labels and requirements as one. Ours part them: what a machine is, and what it is given.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { labelKey, labelValue } from '../../crds/fields.js';
import {
  capacityTypes,
  group,
  instanceFacts,
  karpenterCapacityType,
  karpenterPoolLabels,
  labels,
  NodePool,
  type PoolSpec,
} from '../../crds/index.js';
import { text, type Field } from './field.js';
import type { Era } from './kinds.js';

export type Requirement = PoolSpec['requirements'][number];

const schema = NodePool.spec.shape.requirements.unwrap().element;
const instance = (fact: string): string => `${group}/instance-${fact}`;
const oneOf = (key: string, ...values: string[]): Requirement => ({ key, operator: 'In', values });

/** Both products count memory in MiB and local disks in GB. */
const ourKeys = new Map<string, string>([
  ...[labels.arch, labels.os, labels.instanceType, labels.zone, labels.zoneId, labels.region].map(
    (it) => [it, it] as const,
  ),
  ...instanceFacts.map((fact) => [`karpenter.k8s.aws/instance-${fact}`, instance(fact)] as const),
  ...instanceFacts.map((fact) => [`eks.amazonaws.com/instance-${fact}`, instance(fact)] as const),
  ['karpenter.k8s.aws/instance-tenancy', labels.tenancy],
  [karpenterCapacityType, labels.capacityType],
  ['beta.kubernetes.io/arch', labels.arch],
  ['beta.kubernetes.io/os', labels.os],
  ['beta.kubernetes.io/instance-type', labels.instanceType],
  [labels.legacyZone, labels.zone],
  [labels.legacyRegion, labels.region],
  [labels.ebsZone, labels.zone],
]);

const unknownFact =
  /^(karpenter\.[\w.]+\/|topology\.k8s\.aws\/|eks\.amazonaws\.com\/instance-|node\.kubernetes\.io\/windows-build$|kubernetes\.io\/hostname$)/;
const describesMachine = (key: string): boolean => ourKeys.has(key) || unknownFact.test(key);

const possible = new Map<string, readonly string[]>([
  [labels.capacityType, capacityTypes],
  [labels.tenancy, ['default', 'dedicated']],
  [labels.arch, ['amd64', 'arm64']],
  [labels.os, ['linux']],
]);

const describe = ({ key, operator, values }: Requirement): string =>
  `${key} ${operator}${values.length > 0 ? ` [${values.join(', ')}]` : ''}`;

/** Whether a node whose label has this value meets all requirements on that label. */
export function allows(requirements: readonly Requirement[], key: string, value: string): boolean {
  return requirements.every(({ key: other, operator, values }) => {
    const [number, bound] = [Number(value), Number(values[0])];
    const verdicts = {
      In: values.includes(value),
      NotIn: !values.includes(value),
      Exists: true,
      DoesNotExist: false,
      Gt: number > bound,
      Lt: number < bound,
      Gte: number >= bound,
      Lte: number <= bound,
    };
    return other !== key || verdicts[operator];
  });
}

export function readRequirement(item: Field): Requirement[] {
  const minValues = item.get('minValues').read(schema.shape.minValues);
  const least = minValues === undefined ? {} : { minValues };
  const key = item.get('key').require(labelKey);
  const operator = item.get('operator').require(schema.shape.operator);
  const values = item.get('values').isSet ? item.get('values').read(z.array(text)) : [];
  if (!key || !operator || !values) return [];
  // Karpenter accepts both forms, and reads them as Exists and as having no values.
  if (operator === 'NotIn' && values.length === 0) return [{ key, operator: 'Exists', values, ...least }];
  if (operator.includes('Exist')) {
    item.get('values').drop(`${operator} takes no values`);
    return [{ key, operator, values: [], ...(operator === 'Exists' && least) }];
  }
  const { data, error } = schema.safeParse({ key, operator, values, ...least });
  for (const { message } of error?.issues ?? []) item.refuse(message);
  return data ? [data] : [];
}

/** Our name for a label of Karpenter's. Nothing, for a fact of the machine that no node of ours has a label for. */
export const ourKeyOf = (key: string): string | undefined =>
  key === karpenterPoolLabels[0] ? labels.pool : describesMachine(key) ? ourKeys.get(key) : key;

function ofMachine(theirs: Requirement, field: Field): Requirement[] {
  const key = ourKeys.get(theirs.key);
  if (key !== undefined) return [{ ...theirs, key }];
  field.task(
    `${describe(theirs)} is dropped, as no node has that label; the pool is wider until you narrow it by instance family or zone`,
  );
  return [];
}

/** Karpenter gives a node any allowed value of a custom label that its pods ask for. A pool of ours has one. */
function valuesOf(key: string, requirements: readonly Requirement[], field: Field): string[] {
  const own = requirements.filter((requirement) => requirement.key === key);
  if (own.every(({ operator }) => operator === 'DoesNotExist')) return [];
  const listed = own.find(({ operator }) => operator === 'In')?.values;
  const values = [...new Set(listed?.filter((each) => allows(own, key, each)))];
  if (values.length === 0) {
    const cause = listed ? 'no value meets it' : 'nodes do not take labels from their pods';
    field.task(
      `${own.map(describe).join(' and ')} is dropped, as ${cause}; make a pool with that label for each value that pods select`,
    );
  }
  return values;
}

/** A custom label with several allowed values. The pool's labels have the first. */
export interface Choice {
  readonly key: string;
  readonly values: readonly string[];
  readonly field: Field;
}

function karpenterDefaults(stated: readonly Requirement[], era: Era): Requirement[] {
  const isStated = (key: string): boolean => stated.some((requirement) => requirement.key === key);
  if (era !== 'alpha') {
    const open = [oneOf(labels.capacityType, ...capacityTypes), oneOf(labels.arch, 'amd64', 'arm64')];
    return open.filter(({ key }) => !isStated(key));
  }
  return [labels.instanceType, ...['family', 'category', 'generation'].map(instance)].some(isStated)
    ? []
    : [
        oneOf(instance('category'), 'c', 'm', 'r'),
        { key: instance('generation'), operator: 'Gt', values: ['2'] },
      ];
}

const ourDefaults = [
  oneOf(labels.capacityType, 'on-demand'),
  oneOf(labels.arch, 'amd64'),
  oneOf(labels.os, 'linux'),
];

export function readRequirements(
  list: Field,
  labelMap: Field,
  era: Era,
): { labels: Record<string, string>; requirements: Requirement[]; choices: Choice[] } {
  const given = new Map<string, string>();
  const choices: Choice[] = [];
  const stated: [Requirement, Field][] = [];
  for (const [key, field] of labelMap.entries()) {
    const value = field.read(labelValue) ?? '';
    if (describesMachine(key)) stated.push([oneOf(key, value), field]);
    else given.set(key, value);
  }
  for (const item of list.items()) for (const each of readRequirement(item)) stated.push([each, item]);

  const custom = stated.filter(([{ key }]) => !describesMachine(key));
  const onCustom = custom.map(([requirement]) => requirement);
  for (const [key, field] of new Map(custom.map(([{ key }, field]) => [key, field]))) {
    const values = given.has(key) ? [] : valuesOf(key, onCustom, field);
    if (values.length > 1) choices.push({ key, values, field });
    const value = given.get(key) ?? values[0];
    if (value === undefined) continue;
    given.set(key, value);
    if (!allows(onCustom, key, value))
      field.task(`dropped, as it rules out the pool's own label ${key}=${value}`);
  }

  const machine = stated.flatMap(([each, field]) =>
    describesMachine(each.key) ? ofMachine(each, field) : [],
  );
  for (const [key, values] of possible)
    if (!values.some((value) => allows(machine, key, value)))
      list.task(
        `no machine can match, as ${key} is always ${values.join(' or ')}; correct that, or remove the pool`,
      );

  const all = [...machine, ...karpenterDefaults(machine, era)];
  const isImplied = (requirement: Requirement): boolean =>
    ourDefaults.some((usual) => isDeepStrictEqual(usual, requirement)) &&
    all.every((other) => other.key !== requirement.key || isDeepStrictEqual(other, requirement));
  return { labels: Object.fromEntries(given), requirements: all.filter((each) => !isImplied(each)), choices };
}
