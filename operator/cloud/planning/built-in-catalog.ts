import type { Catalog, TemplateSpec } from '../../../crds/index.js';
import { builtInCatalog, builtInPricesNote } from '../aws/built-in-catalog.js';
import { awsPlanningRules } from '../aws/planning-rules.js';
import { localCatalog } from '../local/catalog.js';

/**
 * What to plan with when no catalog is given, and a warning that says so. The local cloud takes templates with an
 * `aws` block too, so its zones count for more than that. Only an account knows its zones: they are taken from those
 * that the cluster has and those that pools ask for, and else are the first three of their region.
 */
export function builtInCatalogFor(
  templates: readonly TemplateSpec[],
  clusterZones: readonly string[],
  poolZones: readonly string[],
): { catalog: Catalog; message: string } {
  const zones = [...clusterZones, ...poolZones];
  const isLocal = localCatalog.instanceTypes[0]?.offerings.some(({ zone }) => zones.includes(zone));
  if (isLocal || !templates.some(({ aws }) => aws))
    return {
      catalog: localCatalog,
      message:
        "None was found, so instance types and prices are the local cloud's invented ones. Give --catalog.",
    };
  const region = zones.map((zone) => awsPlanningRules.regionOf?.(zone)).find(Boolean) ?? 'us-east-1';
  const assumed = clusterZones.length > 0 ? [] : ['a', 'b', 'c'].map((letter) => region + letter);
  return {
    catalog: builtInCatalog([...new Set([...zones, ...assumed])].sort()),
    message: `None was found, so these are EC2's types with ${builtInPricesNote}. Spot is priced as on-demand, and some labels and devices are missing. For a current one, run poolwright catalog and give --catalog.`,
  };
}
