import { z } from 'zod';
import { defineResource, type ObjectOf } from '../operator/sdk/resource.js';
import { cel, duration, labelKey, labelValue, quantity, resourceList } from './fields.js';
import { group } from './names.js';
import { quantityPattern } from './quantity.js';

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
    })
    .optional()
    .describe('Exact images, in place of `version`. An architecture without one is not launched.'),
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
});

const reservation = z.strictObject({
  cpu: quantity.optional().describe('CPU held back from pods.'),
  memory: quantity.optional().describe('Memory held back from pods.'),
  'ephemeral-storage': quantity.optional().describe('Disk held back from pods.'),
  pid: quantity.optional().describe('Process ids held back from pods.'),
});

const thresholdPattern = new RegExp(`^(100|[0-9]{1,2}(\\.[0-9]{1,4})?)%$|${quantityPattern.source}`);
const threshold = z
  .union([z.string(), z.number()])
  .refine(
    (value) => String(value).length <= 64 && thresholdPattern.test(String(value)),
    'expected a quantity such as 500Mi, or a percentage such as 10%',
  )
  .meta({ 'x-kubernetes-int-or-string': true, pattern: thresholdPattern.source, minimum: 0, quantity: true });

const signals = [
  'memory.available',
  'nodefs.available',
  'nodefs.inodesFree',
  'imagefs.available',
  'imagefs.inodesFree',
  'pid.available',
] as const;

const kubelet = z.strictObject({
  maxPods: z
    .int()
    .min(1)
    .max(10_000)
    .optional()
    .describe("Pod slots on each node, in place of the instance type's."),
  clusterDNS: z
    .array(z.string().min(1).max(45))
    .max(3)
    .default([])
    .meta({ perCluster: true, description: 'DNS server addresses for pods.' }),
  kubeReserved: reservation
    .prefault({})
    .describe("Room for Kubernetes' own daemons, in place of the catalog's figures."),
  systemReserved: reservation.prefault({}).describe('Room for the operating system.'),
  evictionHard: z
    .partialRecord(z.enum(signals), threshold)
    .default({})
    .describe(
      'Eviction thresholds by signal. `memory.available` (100Mi) and `nodefs.available` (10%) lower what pods can use.',
    ),
});

const selectors = z
  .array(
    z
      .strictObject({
        id: z.string().min(1).max(64).optional().describe('Selects the one with this id.'),
        tags: z
          .record(z.string().min(1).max(127), z.string().max(256))
          .default({})
          .describe('Selects those with all of these tags. The value `*` stands for any.'),
      })
      .refine(
        ({ id, tags }) => id !== undefined || Object.keys(tags).length > 0,
        'an empty selector would match everything; give an id or tags',
      ),
  )
  .min(1)
  .max(30);

const aws = z.strictObject({
  instanceProfile: z
    .string()
    .min(1)
    .max(128)
    .meta({ perCluster: true, description: "The name of the nodes' IAM instance profile." }),
  subnets: selectors.meta({
    set: true,
    perCluster: true,
    description: 'Where machines go. Only their zones are used.',
  }),
  securityGroups: selectors.meta({
    set: true,
    perCluster: true,
    description: 'A machine joins every group that is selected.',
  }),
  metadataOptions: z
    .strictObject({
      httpTokens: z.enum(['required', 'optional']).default('required').describe('`required` is IMDSv2 only.'),
      httpPutResponseHopLimit: z
        .int()
        .min(1)
        .max(64)
        .default(1)
        .describe("With 1, only pods on the host's network reach the node's credentials."),
      httpProtocolIPv6: z.enum(['enabled', 'disabled']).default('disabled').describe('The IPv6 endpoint.'),
    })
    .prefault({})
    .describe('The instance metadata service.'),
  instanceStore: z
    .enum(['Unused', 'RAID0'])
    .default('Unused')
    .describe('With `RAID0`, local NVMe disks back `ephemeral-storage` on the types that have them.'),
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
  kubelet: kubelet.prefault({}).describe('Settings of the kubelet.'),
  userData: z.string().max(65_536).default('').meta({
    secret: true,
    description:
      'Boot data. For al2023, a script, a NodeConfig or MIME; for bottlerocket, TOML. For the local cloud, YAML with `bootSeconds`, `attachLimit` and `fault`.',
  }),
  aws: aws.optional().describe('Required on AWS. The local cloud only records it on each LocalMachine.'),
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
      .describe('What the image resolves to today, by architecture and GPU variant.'),
    imageHistory: z
      .array(z.object({ source: z.string(), images: z.record(z.string(), z.string()), since: z.string() }))
      .optional()
      .describe(
        'What it has resolved to lately, oldest first, and since when. `image.minAge` counts from that.',
      ),
    subnets: z.array(z.string()).optional().describe('The subnets that are selected today.'),
    securityGroups: z.array(z.string()).optional().describe('The security groups that are selected today.'),
    zones: z.array(z.string()).optional().describe('The zones of those subnets. Pools launch in no other.'),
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
