// What a region sells, and at what price.
import { z } from 'zod';
import { apiVersion, type Catalog, readRecord } from '../../../crds/index.js';
import { type Logger, messageOf } from '../../sdk/index.js';
import type { Api } from './api.js';
import { instanceTypeOf } from './instance-type.js';
import { Recall } from './pacing.js';

/** On demand by `type`, spot by `type/zone`. */
type Prices = ReadonlyMap<string, number>;

const halfDayMs = 12 * 3600_000;

const product = z.object({
  product: z.object({ attributes: z.object({ instanceType: z.string() }) }),
  terms: z.object({
    OnDemand: z.record(
      z.string(),
      z.object({
        priceDimensions: z.record(z.string(), z.object({ pricePerUnit: z.record(z.string(), z.string()) })),
      }),
    ),
  }),
});

export class Shelf {
  readonly #api: Api;
  readonly #log: Logger;
  readonly #types: Recall<Types>;
  readonly #onDemand: Recall<Prices>;
  readonly #lastGood = new Map<string, Prices>();

  constructor(api: Api, log: Logger) {
    this.#api = api;
    this.#log = log;
    this.#types = new Recall(api.clock, halfDayMs);
    this.#onDemand = new Recall(api.clock, halfDayMs);
  }

  /** Needs no prices, so that a launch does not wait for the Price List API. */
  types(signal: AbortSignal): Promise<Types> {
    return this.#types.get('', () => readTypes(this.#api, signal));
  }

  /** An offering with no known price is left out. Throws until each kind of price has been read once. */
  async catalog(signal: AbortSignal): Promise<Catalog> {
    const [types, onDemand, spot] = await Promise.all([
      this.types(signal),
      this.#orLastGood(
        'on-demand',
        this.#onDemand.get('', () => readOnDemand(this.#api, signal)),
      ),
      this.#orLastGood('spot', readSpot(this.#api, signal)),
    ]);
    const instanceTypes = types.map(({ zones, ...type }) => ({
      ...type,
      offerings: zones.flatMap((zone) =>
        Object.entries({
          'on-demand': onDemand.get(type.name),
          spot: spot.get(`${type.name}/${zone}`),
        }).flatMap(([capacityType, price]) => (price ? [{ zone, capacityType, price }] : [])),
      ),
    }));
    return {
      apiVersion,
      kind: 'Catalog',
      metadata: { name: `aws-${this.#api.region}` },
      instanceTypes: instanceTypes.filter(({ offerings }) => offerings.length > 0),
    };
  }

  async #orLastGood(capacityType: string, fresh: Promise<Prices>): Promise<Prices> {
    const last = this.#lastGood.get(capacityType);
    try {
      const prices = new Map([...(last ?? []), ...(await fresh)]);
      this.#lastGood.set(capacityType, prices);
      return prices;
    } catch (error) {
      if (!last) throw error;
      this.#log.warn({ capacityType, error: messageOf(error) }, 'Keeping the last good prices');
      return last;
    }
  }
}

type Types = (NonNullable<ReturnType<typeof instanceTypeOf>> & { zones: string[] })[];

async function readTypes(api: Api, signal: AbortSignal): Promise<Types> {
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
    .flatMap((info) => instanceTypeOf(info) ?? [])
    .map((type) => ({ ...type, zones: [...(zones.get(type.name) ?? [])].sort() }))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  if (!types.some((type) => type.zones.length > 0))
    throw new Error(`EC2 lists no instance type in ${api.region}.`);
  return types;
}

async function readOnDemand(api: Api, signal: AbortSignal): Promise<Prices> {
  const linux = {
    regionCode: api.region,
    operatingSystem: 'Linux',
    preInstalledSw: 'NA',
    capacitystatus: 'Used',
    marketoption: 'OnDemand',
  };
  const prices = new Map<string, number>();
  for (const kind of [
    { tenancy: 'Dedicated', productFamily: 'Compute Instance (bare metal)' },
    { tenancy: 'Shared', productFamily: 'Compute Instance' },
  ]) {
    const Filters = Object.entries({ ...linux, ...kind }).map(([Field, Value]) => ({
      Type: 'TERM_MATCH' as const,
      Field,
      Value,
    }));
    const pages = await api.pages(
      'pricing:GetProducts',
      { ServiceCode: 'AmazonEC2', Filters, MaxResults: 100 },
      signal,
    );
    for (const json of pages.flatMap((page) => (page.PriceList ?? []) as unknown[])) {
      const item = readRecord(product, String(json));
      const price = Object.values(item?.terms.OnDemand ?? {})
        .flatMap((term) => Object.values(term.priceDimensions))
        .map(({ pricePerUnit }) => Number(pricePerUnit.USD ?? pricePerUnit.CNY))
        .find((each) => each > 0);
      if (item && price) prices.set(item.product.attributes.instanceType, price);
    }
  }
  if (prices.size === 0) throw new Error(`The Price List API has no on-demand price for ${api.region}.`);
  return prices;
}

async function readSpot(api: Api, signal: AbortSignal): Promise<Prices> {
  const request = {
    StartTime: new Date(api.clock.now()),
    ProductDescriptions: ['Linux/UNIX', 'Linux/UNIX (Amazon VPC)'],
  };
  const oldestFirst = (await api.pages('ec2:DescribeSpotPriceHistory', request, signal))
    .flatMap((page) => page.SpotPriceHistory ?? [])
    .filter(({ SpotPrice }) => Number(SpotPrice) > 0)
    .sort((a, b) => Number(a.Timestamp ?? 0) - Number(b.Timestamp ?? 0));
  return new Map(
    oldestFirst.map((it) => [`${it.InstanceType ?? ''}/${it.AvailabilityZone ?? ''}`, Number(it.SpotPrice)]),
  );
}
