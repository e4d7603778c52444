// Prices for Linux, as AWS lists them.
import { z } from 'zod';
import { readRecord } from '../../../crds/index.js';
import { type Api, AwsError } from './api.js';

/** On demand by `type`, spot by `type/zone`. */
export type Prices = ReadonlyMap<string, number>;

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

/** `regionCode` is a region, or a group of Local Zones such as `us-west-2-lax-1`. */
export async function readOnDemand(api: Api, regionCode: string, signal: AbortSignal): Promise<Prices> {
  const linux = {
    regionCode,
    operatingSystem: 'Linux',
    preInstalledSw: 'NA',
    capacitystatus: 'Used',
    marketoption: 'OnDemand',
    tenancy: 'Shared',
  };
  const prices = new Map<string, number>();
  for (const productFamily of ['Compute Instance (bare metal)', 'Compute Instance']) {
    const Filters = Object.entries({ ...linux, productFamily }).map(([Field, Value]) => ({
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
  if (prices.size === 0)
    throw new AwsError('pricing:GetProducts', 'NoPrices', `It has none for ${regionCode}.`);
  return prices;
}

export async function readSpot(api: Api, signal: AbortSignal): Promise<Prices> {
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
