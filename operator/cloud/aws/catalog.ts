// What a region sells, and at what price.
import { apiVersion, type Catalog, type InstanceType } from '../../../crds/index.js';
import type { Logger } from '../../sdk/index.js';
import { Recall } from '../recall.js';
import { type Api, codeOf, isDenied, pricingRegion } from './api.js';
import { builtInPricesNote, builtInTypes } from './built-in-catalog.js';
import { instanceTypeOf, type Shape } from './instance-type.js';
import { OptionalFeature } from './optional.js';
import { type Prices, readOnDemand, readSpot } from './prices.js';

const halfDayMs = 12 * 3600_000;

/** Where a Local Zone's own prices cannot be read, this keeps it from looking as cheap as its region. */
const localZonePremium = 1.25;

/** `us-west-2-lax-1a` is priced as `us-west-2-lax-1`. Nothing for an ordinary zone. */
const localZoneGroupOf = (zone: string): string | undefined => /^(.*-\d+-[a-z]+-\d+)[a-z]$/.exec(zone)?.[1];

export interface RegionalType {
  readonly shape: Shape;
  readonly zones: readonly string[];
  /** The kinds of placement group that it can join. Absent where EC2 does not say. */
  readonly strategies?: readonly string[];
}

export class RegionalCatalog {
  readonly #api: Api;
  readonly #log: Logger;
  readonly #types: Recall<RegionalType[]>;
  /** A good list is kept for half a day, and one that could not be read is asked for again with each catalog. */
  readonly #priceLists: Recall<Prices>;
  readonly #onDemand: OptionalFeature<Prices>;
  readonly #spot: OptionalFeature<Prices>;

  constructor(api: Api, log: Logger) {
    const around = { clock: api.clock, log };
    this.#api = api;
    this.#log = log;
    this.#types = new Recall(api.clock, halfDayMs);
    this.#priceLists = new Recall(api.clock, halfDayMs);
    this.#onDemand = new OptionalFeature(`the catalog has the built-in ${builtInPricesNote}`, 0, around);
    this.#spot = new OptionalFeature('no spot machine is launched', 0, around);
  }

  /** Needs no prices, so that a launch does not wait for the Price List API. */
  types(signal: AbortSignal): Promise<RegionalType[]> {
    return this.#types.get('', () => readTypes(this.#api, signal));
  }

  get warnings(): string[] {
    return [this.#onDemand.last(this.#api.region), this.#spot.last()].flatMap(({ warning }) => warning ?? []);
  }

  /** An offering with no known price is left out. */
  async catalog(signal: AbortSignal): Promise<Catalog> {
    const { region } = this.#api;
    const [types, listed, spot] = await Promise.all([
      this.types(signal),
      this.#onDemandIn(region, signal),
      this.#spotPrices(signal),
    ]);
    if (!pricingRegion(region))
      this.#log.warn({ region, prices: builtInPricesNote }, 'This partition has no Price List API');
    const regional = listed ?? new Map(builtInTypes().map(({ shape, price }) => [shape.name, price]));
    const groups = new Set(types.flatMap(({ zones }) => zones.flatMap((it) => localZoneGroupOf(it) ?? [])));
    const local = new Map<string | undefined, Prices | undefined>();
    if (listed) for (const group of groups) local.set(group, await this.#onDemandIn(group, signal));
    const onDemand = (name: string, zone: string): number | undefined => {
      const [group, price] = [localZoneGroupOf(zone), regional.get(name)];
      if (group === undefined) return price;
      return local.get(group)?.get(name) ?? (price && Number((price * localZonePremium).toFixed(6)));
    };
    const instanceTypes = types.map(({ shape, zones }) => ({
      ...shape,
      offerings: zones.flatMap((zone) =>
        Object.entries({
          'on-demand': onDemand(shape.name, zone),
          spot: spot?.get(`${shape.name}/${zone}`),
        }).flatMap(([capacityType, price]) => (price ? [{ zone, capacityType, price }] : [])),
      ),
    }));
    return {
      apiVersion,
      kind: 'Catalog',
      metadata: { name: `aws-${region}` },
      instanceTypes: instanceTypes.filter(({ offerings }) => offerings.length > 0),
    };
  }

  async #onDemandIn(regionCode: string, signal: AbortSignal): Promise<Prices | undefined> {
    if (!pricingRegion(this.#api.region)) return undefined;
    const read = (): Promise<Prices> => readOnDemand(this.#api, regionCode, signal);
    return (await this.#onDemand.get(regionCode, () => this.#priceLists.get(regionCode, read))).value;
  }

  /** Unless it is refused, a first failure is thrown: the catalog that an earlier process published is the better one. */
  async #spotPrices(signal: AbortSignal): Promise<Prices | undefined> {
    const known = this.#spot.last().value;
    const fresh = readSpot(this.#api, signal).then((prices) => new Map([...(known ?? []), ...prices]));
    await fresh.catch((error: unknown) => {
      if (!known && !isDenied(codeOf(error))) throw error;
    });
    return (await this.#spot.get('', () => fresh)).value;
  }
}

async function readTypes(api: Api, signal: AbortSignal): Promise<RegionalType[]> {
  const [described, offered] = await Promise.all([
    api.pages('ec2:DescribeInstanceTypes', { MaxResults: 100 }, signal),
    api.pages(
      'ec2:DescribeInstanceTypeOfferings',
      { LocationType: 'availability-zone', MaxResults: 1000 },
      signal,
    ),
  ]);
  const zones = new Map<string | undefined, Set<string>>();
  for (const { InstanceType, Location } of offered.flatMap((page) => page.InstanceTypeOfferings ?? []))
    if (Location) zones.set(InstanceType, (zones.get(InstanceType) ?? new Set<string>()).add(Location));
  const types = described
    .flatMap((page) => page.InstanceTypes ?? [])
    .flatMap((info) => {
      const shape = instanceTypeOf(info);
      const strategies = info.PlacementGroupInfo?.SupportedStrategies;
      return shape ? { shape, zones: [...(zones.get(shape.name) ?? [])].sort(), strategies } : [];
    })
    .sort((a, b) => (a.shape.name < b.shape.name ? -1 : 1));
  if (!types.some((type) => type.zones.length > 0))
    throw new Error(`EC2 lists no instance type in ${api.region}.`);
  return types;
}

/** Adds the id of each zone that has a subnet. The same name is another zone in another account. */
export async function withZoneIds(api: Api, catalog: Catalog, signal: AbortSignal): Promise<Catalog> {
  const pages = await api.pages('ec2:DescribeSubnets', { MaxResults: 1000 }, signal);
  const ids = new Map(
    pages.flatMap((page) => page.Subnets ?? []).map((it) => [it.AvailabilityZone, it.AvailabilityZoneId]),
  );
  const instanceTypes = catalog.instanceTypes.map((type) => ({
    ...type,
    offerings: type.offerings.map((it) => (ids.get(it.zone) ? { ...it, zoneId: ids.get(it.zone) } : it)),
  }));
  return { ...catalog, instanceTypes };
}

export const onIpv6 = <Type extends Pick<InstanceType, 'aws'>>(type: Type): Type => ({
  ...type,
  aws: { ...type.aws, ipv6: true },
});
