// The rules of all providers, asked as one.
import { karpenterCapacityType, labels, type InstanceType, type TemplateSpec } from '../../../crds/index.js';
import { awsPlanningRules } from '../aws/planning-rules.js';
import { clusterApiPlanningRules } from '../cluster-api/planning-rules.js';
import type { PlanningRules } from './rules.js';

/** The local cloud has no rules of its own. */
const all: readonly PlanningRules[] = [awsPlanningRules, clusterApiPlanningRules];

function firstAnswer<T>(ask: (rules: PlanningRules) => T | undefined): T | undefined {
  for (const rules of all) {
    const answer = ask(rules);
    if (answer !== undefined) return answer;
  }
  return undefined;
}

export const zoneLabels: readonly string[] = all.flatMap((rules) => rules.zoneLabels ?? []);

export const capacityTypeLabels: readonly string[] = all.flatMap((rules) => rules.capacityTypeLabels ?? []);

/** Of any owner's node. Nothing, if no label says. */
export const capacityTypeOf = (nodeLabels: Readonly<Record<string, string>>): string | undefined =>
  nodeLabels[labels.capacityType] ??
  nodeLabels[karpenterCapacityType] ??
  capacityTypeLabels
    .flatMap((key) => nodeLabels[key] ?? [])[0]
    ?.toLowerCase()
    .replaceAll('_', '-');

/** Equal for templates that reach the same zones. Only the cloud can say which those are. */
export const zoneSelectorOf = (template: TemplateSpec | undefined): string =>
  JSON.stringify((template && firstAnswer((rules) => rules.zoneSelector?.(template))) ?? null);

/** Equal for templates that may use the same reservations. Nothing for one that selects none. */
export const reservationSelectorOf = (template: TemplateSpec | undefined): string | undefined =>
  JSON.stringify(template && firstAnswer((rules) => rules.reservationSelector?.(template)));

export const resourcesOnRequest: readonly string[] = all.flatMap((rules) => rules.resourcesOnRequest ?? []);

export const asLaunched = (type: InstanceType, template: TemplateSpec): InstanceType =>
  firstAnswer((rules) => rules.asLaunched?.(type, template)) ?? type;

export const objectionTo = (type: InstanceType, template: TemplateSpec): string | undefined =>
  firstAnswer((rules) => rules.objection?.(type, template));

export const templateLabelsOf = (template: TemplateSpec): Readonly<Record<string, string>> | undefined =>
  firstAnswer((rules) => rules.labels?.(template));

export const isExotic = (typeLabels: Readonly<Record<string, string>>): boolean =>
  all.some((rules) => rules.isExotic?.(typeLabels));

export const ephemeralStorageOf = (type: InstanceType, template: TemplateSpec): number | undefined =>
  firstAnswer((rules) => rules.ephemeralStorage?.(type, template));

export const diskCostOf = (template: TemplateSpec): number =>
  firstAnswer((rules) => rules.diskCost?.(template)) ?? 0;

export const surchargeOf = (type: InstanceType): number =>
  firstAnswer((rules) => rules.surcharge?.(type)) ?? 0;

export const optInLabelsOf = (type: InstanceType): readonly string[] | undefined =>
  firstAnswer((rules) => rules.optInLabels?.(type));

/** By default a zone is its region and a letter, so `local-a` lies in `local`. */
export function regionOf(type: InstanceType, zone: string): string | undefined {
  if (all.some((rules) => rules.hidesRegion?.(type))) return undefined;
  return firstAnswer((rules) => rules.regionOf?.(zone)) ?? (zone.replace(/-?[a-z]$/, '') || zone);
}
