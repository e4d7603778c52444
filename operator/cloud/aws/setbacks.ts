// What one launch has learned cannot be had, each at the widest scope that EC2's answer supports. Pure.
import type { CreateFleetError } from '@aws-sdk/client-ec2';
import { type Exclusion, labels, type Offering } from '../../../crds/index.js';
import type { LaunchRequest, LaunchResult } from '../cloud.js';
import { type Candidate, type Trouble, troubleOf, wordsOf } from './fleet.js';
import type { Shape } from './instance-type.js';

type Requirement = Exclusion['requirements'][number];

const minute = 60_000;

export const oneOf = (key: string, values: readonly string[]): Requirement => ({
  key,
  operator: 'In',
  values: [...new Set(values)].sort(),
});

/** EC2 has one quota of vCPUs for each of these, on demand and as spot. All other categories share one. */
const quotaClasses = [['g', 'gr', 'vt'], ['p'], ['inf'], ['trn'], ['dl'], ['f'], ['x'], ['hpc'], ['u']];

const quotaClassOf = ({ labels: own }: Shape): Requirement => {
  const categories = quotaClasses.find((it) => it.includes(own[labels.category] ?? ''));
  return categories
    ? oneOf(labels.category, categories)
    : { ...oneOf(labels.category, quotaClasses.flat()), operator: 'NotIn' };
};

const advice: Partial<Record<Trouble, string>> = {
  quota: 'a quota of vCPUs is used up, so ask AWS to raise it',
  storageQuota: 'a quota of EBS is used up, so ask AWS to raise it',
  noSpot:
    'spot needs its role, so run aws iam create-service-linked-role --aws-service-name spot.amazonaws.com',
  account: 'the account may launch nothing, so ask AWS',
};

export class Setbacks {
  readonly #request: LaunchRequest;
  /** These say nothing of any other launch. */
  readonly #passedOver = new Set<Offering>();
  readonly #soldOut = new Set<Offering>();
  readonly #exclusions = new Map<string, NonNullable<LaunchResult['exclusions']>[number]>();
  #isFinal = false;
  #onlyZone: string | undefined;
  readonly #refusals = new Set<string>();

  constructor(request: LaunchRequest) {
    this.#request = request;
  }

  get result(): Pick<LaunchResult, 'soldOut' | 'exclusions'> {
    const exclusions = [...this.#exclusions.values()];
    return { soldOut: [...this.#soldOut], ...(exclusions.length > 0 && { exclusions }) };
  }

  /** Whether something could not be had for another reason than that EC2 would not build it. */
  get isShort(): boolean {
    return (
      this.#soldOut.size > 0 ||
      [...this.#exclusions.values()].some(({ message }) => !this.#refusals.has(message))
    );
  }

  keepToGroup(zone: string): void {
    this.#onlyZone = zone;
    const others: Requirement = { ...oneOf(labels.zone, [zone]), operator: 'NotIn' };
    if (this.#request.offerings.some((it) => it.zone !== zone))
      this.excludeForTemplate([], [others], `its placement group lies in ${zone}`, 3 * minute);
  }

  rulesOut(offering: Offering): boolean {
    return (
      this.#isFinal ||
      (this.#onlyZone ?? offering.zone) !== offering.zone ||
      this.#soldOut.has(offering) ||
      this.#passedOver.has(offering)
    );
  }

  soldOut(offering: Offering): void {
    this.#soldOut.add(offering);
  }

  /** For what is so because of the template, and so says nothing of another pool or of the next commit. */
  excludeForTemplate(
    offerings: readonly Offering[],
    requirements: Requirement[],
    message: string,
    lastsMs: number,
  ): void {
    const own = [labels.pool, labels.templateHash].map((key) =>
      oneOf(key, [this.#request.labels[key] ?? '']),
    );
    this.exclude(offerings, [...own, ...requirements], message, lastsMs);
  }

  exclude(
    offerings: readonly Offering[],
    requirements: Requirement[],
    message: string,
    lastsMs: number,
  ): void {
    for (const offering of offerings) this.#passedOver.add(offering);
    this.#exclusions.set(JSON.stringify(requirements), { requirements, message, lastsMs });
  }

  /** `affected` are the candidates that the error names, of those that the fleet had. */
  heed(error: CreateFleetError, affected: readonly Candidate[], all: readonly Candidate[]): void {
    const trouble = troubleOf(error);
    const message = [advice[trouble] ?? [], `EC2 answered ${wordsOf(error)}`].flat().join('; ');
    const offerings = affected.map(({ offering }) => offering);
    const each = (key: string, field: keyof Omit<Offering, 'price'>): Requirement =>
      oneOf(
        key,
        offerings.map((it) => it[field]),
      );
    const types = each(labels.instanceType, 'instanceType');
    const zones = each(labels.zone, 'zone');
    const purchase = each(labels.capacityType, 'capacityType');
    if (affected.length === 0) return;
    switch (trouble) {
      case 'capacity':
        // A placement group has less room than its zone.
        if (this.#request.template.aws?.placementGroup)
          return this.excludeForTemplate(offerings, [types, zones, purchase], message, 3 * minute);
        return offerings.forEach((it) => this.soldOut(it));
      case 'unsupported':
        return this.excludeForTemplate(offerings, [types, zones, purchase], message, 10 * minute);
      case 'refused':
        this.#refusals.add(message);
        return this.excludeForTemplate(offerings, [types, purchase], message, 30 * minute);
      case 'groupFull':
        return this.excludeForTemplate(offerings, [zones], message, 3 * minute);
      case 'subnetGone':
        return this.excludeForTemplate(offerings, [zones], message, minute);
      case 'groupGone':
      case 'storageQuota':
        this.#isFinal = true;
        return this.excludeForTemplate([], [], message, trouble === 'groupGone' ? minute : 5 * minute);
      case 'account':
        this.#isFinal = true;
        return this.exclude([], [], message, 5 * minute);
      case 'noSpot':
        return this.exclude(
          all.map((it) => it.offering),
          [purchase],
          message,
          10 * minute,
        );
      case 'quota':
        // A smaller machine may still fit in the quota.
        for (const { type, offering } of affected) {
          const cpus = { key: labels.cpu, operator: 'Gte', values: [type.labels[labels.cpu] ?? '0'] };
          this.exclude([offering], [purchase, quotaClassOf(type), cpus], message, 5 * minute);
        }
        return;
      default:
        return;
    }
  }
}
