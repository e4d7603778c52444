import { z } from 'zod';
import { defineResource, type ObjectOf } from '../operator/sdk/resource.js';
import { deviceGroupFields } from './devices.js';
import { cel, duration, labelKey, labelValue, quantity, resourceList } from './fields.js';
import { group } from './names.js';
import { requirement } from './requirement.js';
import { exclusionSchema, reservationSchema } from './supply.js';
import { awsSchema, hasTags, selectorId, selectorTags } from './template-aws.js';
import { kubeletSchema } from './template-kubelet.js';

const imageSelector = z
  .strictObject({
    id: selectorId,
    name: z
      .string()
      .min(1)
      .max(128)
      .optional()
      .describe('Selects those with this name, in which `*` stands for any text.'),
    tags: selectorTags.optional(),
    owner: z
      .string()
      .min(1)
      .max(64)
      .optional()
      .describe(
        'An account id, `self`, `amazon` or `aws-marketplace`. For a name it is `self` and `amazon`, if absent.',
      ),
    ssmParameter: z
      .string()
      .min(1)
      .max(2048)
      .optional()
      .describe('Selects the one whose id this parameter holds. It is a name or an ARN.'),
  })
  .refine(
    (it) => (it.id ?? it.name ?? it.ssmParameter) !== undefined || hasTags(it),
    'this would match too much; give an id, a name, tags or an ssmParameter',
  )
  .refine(
    ({ id, ssmParameter }) => id === undefined || ssmParameter === undefined,
    'id and ssmParameter each name one image; give each a selector of its own',
  );

const image = z.strictObject({
  family: z.enum(['al2023', 'bottlerocket', 'custom']).default('al2023').describe('The operating system.'),
  version: z
    .string()
    .regex(/^[A-Za-z0-9][-A-Za-z0-9._]{0,62}$/, 'expected latest, or a release such as v20260801')
    .default('latest')
    .describe(
      'A release, or `latest`. A revision keeps the images that it first resolved to; see `rollout.followImage`.',
    ),
  kubernetesVersion: z
    .string()
    .regex(/^1\.[1-9][0-9]{0,2}$/, 'expected a minor version such as "1.34"')
    .optional()
    .describe(
      "The minor version of the kubelet, so that an upgrade of the nodes is a commit. The cluster's, if absent.",
    ),
  minAge: duration.optional().meta({
    hashed: false,
    description: 'How long ago the operator must have first seen a newer image, before a pool takes it.',
  }),
  ids: z
    .strictObject({
      amd64: z.string().min(1).max(255).optional().describe('The image for amd64 machines.'),
      arm64: z.string().min(1).max(255).optional().describe('The image for arm64 machines.'),
      'amd64-nvidia': z
        .string()
        .min(1)
        .max(255)
        .optional()
        .describe('On AWS, takes the place of `amd64` on machines with an NVIDIA GPU.'),
      'arm64-nvidia': z.string().min(1).max(255).optional().describe('The same, for `arm64`.'),
      'amd64-neuron': z
        .string()
        .min(1)
        .max(255)
        .optional()
        .describe('On AWS, takes the place of `amd64` on machines with Inferentia or Trainium.'),
    })
    .optional()
    .describe(
      'Exact images, in place of `version` and `selector`. An architecture without one is not launched.',
    ),
  selector: z.array(imageSelector).min(1).max(30).optional().meta({
    set: true,
    description:
      'On AWS, images to search for, in place of `version`. Each architecture gets the newest that any entry selects.',
  }),
});

const disk = z.strictObject({
  device: z.string().min(1).max(64).default('/dev/xvda').describe('The device name.'),
  size: quantity.default('20Gi').describe('The size.'),
  type: z
    .enum(['gp3', 'gp2', 'io1', 'io2', 'st1', 'sc1', 'standard'])
    .default('gp3')
    .describe('The volume type.'),
  iops: z.int().min(1).optional().describe('Provisioned operations a second.'),
  throughput: z.int().min(1).optional().describe('Provisioned MiB a second.'),
  encrypted: z.boolean().default(true).describe('Whether the disk is encrypted.'),
  kmsKeyID: z
    .string()
    .min(1)
    .max(2048)
    .optional()
    .meta({ perCluster: true, description: 'The key to encrypt with.' }),
  ephemeral: z
    .boolean()
    .default(false)
    .describe('Whether this disk, and not the first, backs `ephemeral-storage`.'),
  snapshotID: z
    .string()
    .min(1)
    .max(64)
    .optional()
    .meta({ perCluster: true, description: 'The snapshot that the disk starts from.' }),
  volumeInitializationRate: z
    .int()
    .min(100)
    .max(300)
    .optional()
    .describe('MiB a second at which that snapshot is fetched, for a charge.'),
});

const spec = z.strictObject({
  image: image.prefault({}).describe('What a machine boots.'),
  disks: z
    .array(disk)
    .min(1)
    .max(24)
    .refine(
      (disks) => new Set(disks.map((d) => d.device)).size === disks.length,
      'two disks share a device; give each its own',
    )
    .refine((disks) => disks.filter((d) => d.ephemeral).length <= 1, 'only one disk can have ephemeral: true')
    .prefault([{}])
    .meta({
      description: 'The disks, in order.',
      ...cel(
        [
          'self.filter(d, has(d.ephemeral) && d.ephemeral).size() <= 1',
          'only one disk can have ephemeral: true',
        ],
        [
          "self.all(a, self.exists_one(b, (has(a.device) ? a.device : '/dev/xvda') == (has(b.device) ? b.device : '/dev/xvda')))",
          'two disks share a device',
        ],
      ),
    }),
  kubelet: kubeletSchema.prefault({}).describe('Settings of the kubelet.'),
  userData: z.string().max(65_536).default('').meta({
    secret: true,
    description:
      'Boot data. For al2023, a script, a NodeConfig or MIME; for bottlerocket, TOML. For the local cloud, YAML with `bootSeconds`, `attachLimit` and `fault`.',
  }),
  aws: awsSchema
    .optional()
    .describe('Required on AWS. The local cloud only records it on each LocalMachine.'),
  clusterApi: z
    .strictObject({
      machineDeployments: z
        .strictObject({
          matchLabels: z
            .record(labelKey, labelValue)
            .describe(
              "The labels that each must have. With none, all of the Cluster's that have no replicas.",
            ),
        })
        .meta({ perCluster: true, description: 'The MachineDeployments that serve as instance types.' }),
    })
    .optional()
    .describe('Required on Cluster API, where it takes the place of every other field but `planning`.'),
  provider: z.record(z.string().max(63), z.unknown()).optional().meta({
    assumed: {},
    description: 'The settings of a provider of your own, which checks them. Plans and snapshots show them.',
  }),
  tags: z
    .record(z.string().min(1).max(127), z.string().max(256))
    .default({})
    .meta({ hashed: false, description: 'Cloud tags. Running machines are changed in place.' }),
  planning: z
    .strictObject({
      volumeLimits: z
        .record(labelKey, z.int().min(0))
        .default({})
        .describe('The most volumes that a node attaches, by CSI driver.'),
      resources: resourceList
        .default({})
        .describe('Further resources that every node will report, such as huge pages.'),
      labels: z
        .record(labelKey, labelValue)
        .optional()
        .describe(
          'Labels that every node gains after it boots, so that pods can select them while the pool has no node. poolwright does not set them.',
        ),
      devices: z
        .array(
          z.strictObject({
            ...deviceGroupFields,
            requirements: z
              .array(requirement)
              .max(16)
              .optional()
              .describe('The instance types that have them, by their labels. All, if absent.'),
          }),
        )
        .max(64)
        .optional()
        .describe(
          "The devices that DRA drivers will publish. They take the place of the catalog's, driver by driver.",
        ),
      hourlyOverhead: z
        .number()
        .min(0, 'a cost cannot be below zero')
        .max(10_000)
        .optional()
        .describe(
          'What each node costs for an hour besides its machine and its disks, as for a licence. It favours fewer, larger nodes.',
        ),
    })
    .prefault({})
    .meta({ hashed: false, description: 'Facts about the nodes that the catalog lacks.' }),
});

/** What a machine is made of. */
export const NodeTemplate = defineResource({
  group,
  version: 'v1',
  kind: 'NodeTemplate',
  plural: 'nodetemplates',
  scope: 'Cluster',
  shortNames: ['pwt'],
  categories: ['poolwright'],
  description: 'What a machine is made of. Changing a hashed field rolls every pool that uses it.',
  spec,
  status: z.object({
    pools: z.array(z.string()).optional().describe('The pools that use this template.'),
    images: z
      .record(z.string(), z.string())
      .optional()
      .describe('What the image resolves to today, by architecture and GPU variant, or by instance type.'),
    imageHistory: z
      .array(z.object({ source: z.string(), images: z.record(z.string(), z.string()), since: z.string() }))
      .optional()
      .describe(
        'What it has resolved to lately, oldest first, and since when. `image.minAge` counts from that.',
      ),
    subnets: z.array(z.string()).optional().describe('The subnets that are selected today.'),
    securityGroups: z.array(z.string()).optional().describe('The security groups that are selected today.'),
    zones: z.array(z.string()).optional().describe('The zones of those subnets. Pools launch in no other.'),
    shiftedZones: z
      .array(z.string())
      .optional()
      .describe(
        'Zones that a zonal shift has moved traffic away from. Nothing is launched or disrupted there.',
      ),
    exclusions: z.array(exclusionSchema).optional().describe('What the template cannot launch, and why.'),
    reservations: z
      .array(reservationSchema)
      .optional()
      .describe('The capacity reservations that are selected today, and can be used.'),
    warnings: z
      .array(z.string())
      .optional()
      .describe('What may not work, such as a feature that is off for want of a permission.'),
  }),
  columns: [
    { name: 'Ready', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
    { name: 'Pools', type: 'string', jsonPath: '.status.pools' },
    { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
  ],
});

export type NodeTemplate = ObjectOf<typeof NodeTemplate>;
/** A template's spec with its defaults applied. */
export type TemplateSpec = z.output<typeof spec>;
