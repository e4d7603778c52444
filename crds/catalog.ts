import { z } from 'zod';
import { deviceGroupSchema } from './devices.js';
import { quantity } from './fields.js';
import { apiVersion } from './names.js';

export const offeringSchema = z.object({
  instanceType: z.string().describe('The instance type.'),
  zone: z.string().describe('The zone.'),
  capacityType: z.string().describe('on-demand, spot or reserved.'),
  price: z.number().describe('The price for an hour.'),
});

/** One instance type in one zone, bought one way. */
export interface Offering {
  readonly instanceType: string;
  readonly zone: string;
  readonly capacityType: string;
  /** For an hour. */
  readonly price: number;
}

export function offeringKey({ instanceType, zone, capacityType }: Omit<Offering, 'price'>): string {
  return `${instanceType}/${zone}/${capacityType}`;
}

const instanceType = z.object({
  name: z.string().min(1),
  labels: z.record(z.string(), z.string()).default({}),
  capacity: z.record(z.string(), quantity),
  /** What the kubelet holds back by default, its 100Mi eviction threshold included. */
  overhead: z.record(z.string(), quantity).default({}),
  volumeLimits: z.record(z.string(), z.int().min(0)).default({}),
  /** What DRA drivers publish for it. If absent, NVIDIA's GPUs follow from its labels. */
  devices: z.array(deviceGroupSchema).optional(),
  /** What EC2 says of the type that is no label and no resource. */
  aws: z
    .object({
      /** The most interfaces on each network card, the default card first. */
      interfaces: z.array(z.int().min(0)).optional(),
      addressesPerInterface: z.int().min(1).optional(),
      efaInterfaces: z.int().min(0).optional(),
      /** Its interfaces take attachment slots, as its volumes do. */
      sharesAttachments: z.boolean().optional(),
      nestedVirtualization: z.boolean().optional(),
      /** The catalog is that of an IPv6 cluster, whose pods do not draw on `addressesPerInterface`. */
      ipv6: z.boolean().optional(),
    })
    .optional(),
  /** The labels of the MachineDeployment that it stands for. */
  clusterApi: z.object({ labels: z.record(z.string(), z.string()) }).optional(),
  offerings: z.array(
    z.object({
      zone: z.string().min(1),
      /** The name that the zone has in every account. */
      zoneId: z.string().optional(),
      capacityType: z.string().min(1),
      price: z.number().positive('a price must be above zero; leave out an offering whose price is unknown'),
    }),
  ),
});

/** Checks a Catalog, and applies its defaults. */
export const catalogSchema = z.object({
  apiVersion: z.literal(apiVersion),
  kind: z.literal('Catalog'),
  metadata: z.object({ name: z.string() }).default({ name: 'catalog' }),
  instanceTypes: z
    .array(instanceType)
    .refine(
      (types) => new Set(types.map((type) => type.name)).size === types.length,
      'two instance types share a name; remove one',
    ),
});

/** The instance types that a cloud offers, with their zones and prices. */
export type Catalog = z.output<typeof catalogSchema>;
export type InstanceType = z.output<typeof instanceType>;

/** A reservation is paid for whether or not it is used. This share of the on-demand price only ranks reserved types. */
const reservedShare = 0.001;

/** Nothing, if the catalog does not tell. */
export function priceOf(
  { offerings }: Pick<InstanceType, 'offerings'>,
  { zone, capacityType }: Pick<Offering, 'zone' | 'capacityType'>,
): number | undefined {
  const listed = (wanted: string): number | undefined =>
    offerings.find((it) => it.zone === zone && it.capacityType === wanted)?.price;
  if (capacityType !== 'reserved') return listed(capacityType);
  const onDemand = listed('on-demand');
  return onDemand && Number((onDemand * reservedShare).toPrecision(6));
}
