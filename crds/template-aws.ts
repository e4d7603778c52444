// The `aws` block of a NodeTemplate.
import { z } from 'zod';
import { cel } from './fields.js';

export const selectorId = z.string().min(1).max(64).optional().describe('Selects the one with this id.');
export const selectorTags = z
  .record(z.string().min(1).max(127), z.string().max(256))
  .describe('Selects those with all of these tags. The value `*` stands for any.');

export const hasTags = ({ tags = {} }: { readonly tags?: object }): boolean => Object.keys(tags).length > 0;

const subnetSelector = z
  .strictObject({ id: selectorId, tags: selectorTags.default({}) })
  .refine(
    (it) => it.id !== undefined || hasTags(it),
    'an empty selector would match everything; give an id or tags',
  );

const groupSelector = z
  .strictObject({
    id: selectorId,
    tags: selectorTags.default({}),
    name: z.string().min(1).max(255).optional().describe('Selects the one with this group name.'),
  })
  .refine(
    (it) => (it.id ?? it.name) !== undefined || hasTags(it),
    'an empty selector would match everything; give an id, a name or tags',
  );

const reservationSelector = z
  .strictObject({
    id: selectorId,
    tags: selectorTags.optional(),
    ownerID: z
      .string()
      .regex(/^[0-9]{12}$/, 'expected an account id of 12 digits, in quotes')
      .optional()
      .describe('Selects only those of this account.'),
    instanceMatchCriteria: z
      .enum(['open', 'targeted'])
      .optional()
      .describe('Selects only those that take any matching instance, or only those that do not.'),
  })
  .refine(
    (it) => (it.id ?? it.instanceMatchCriteria) !== undefined || hasTags(it),
    'this would match every reservation; give an id, tags or instanceMatchCriteria',
  );

const networkInterfaces = z
  .array(
    z.strictObject({
      networkCardIndex: z.int().min(0).max(63).describe('The network card.'),
      deviceIndex: z.int().min(0).max(63).describe('Its place on that card.'),
      interfaceType: z.enum(['interface', 'efa-only']).describe('An `efa-only` one has no address.'),
    }),
  )
  .max(150)
  .refine(
    (all) => all.some((it) => it.networkCardIndex + it.deviceIndex === 0 && it.interfaceType === 'interface'),
    'a node needs an address; add one of interfaceType interface, with both indexes 0',
  )
  .refine(
    (all) => new Set(all.map((it) => `${it.networkCardIndex} ${it.deviceIndex}`)).size === all.length,
    'two interfaces share a card and a device index; give each its own',
  )
  .refine((all) => {
    const cards = all.filter((it) => it.interfaceType === 'efa-only').map((it) => it.networkCardIndex);
    return new Set(cards).size === cards.length;
  }, 'a network card takes one EFA; remove the second');

const timeout = (least: number, most: number, of: string): z.ZodOptional<z.ZodInt> =>
  z.int().min(least).max(most).optional().describe(`Seconds until ${of} is forgotten.`);

export const awsSchema = z
  .strictObject({
    instanceProfile: z.string().min(1).max(128).optional().meta({
      perCluster: true,
      description: "The name of the nodes' IAM instance profile. Give this or `role`.",
    }),
    subnets: z.array(subnetSelector).min(1).max(30).meta({
      set: true,
      perCluster: true,
      description: 'Where machines go. Only their zones are used.',
    }),
    securityGroups: z.array(groupSelector).min(1).max(30).meta({
      set: true,
      perCluster: true,
      description: 'A machine joins every group that is selected.',
    }),
    metadataOptions: z
      .strictObject({
        httpTokens: z
          .enum(['required', 'optional'])
          .default('required')
          .describe('`required` is IMDSv2 only.'),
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
    role: z
      .string()
      .regex(/^[^/\s]{1,64}$/, "expected a role's name, without its ARN or path")
      .optional()
      .meta({
        perCluster: true,
        description: "The name of the nodes' IAM role. The operator keeps an instance profile for it.",
      }),
    cni: z
      .strictObject({
        prefixDelegation: z.boolean().optional().meta({
          assumed: false,
          description:
            'The CNI has `ENABLE_PREFIX_DELEGATION`. Nodes get up to 110 or 250 pods, and are Nitro.',
        }),
        reservedENIs: z.int().min(0).max(16).optional().meta({
          assumed: 0,
          description:
            'Interfaces that give pods no address: one for custom networking, and one for a trunk.',
        }),
      })
      .optional()
      .meta({
        assumed: {},
        description: 'How the VPC CNI is set up, which decides how many pods a node takes.',
      }),
    networkInterfaces: networkInterfaces.optional().meta({
      set: true,
      description:
        'The interfaces that a machine starts with. One, if absent, or EFAs where a pod asks for them.',
    }),
    ipPrefixCount: z.int().min(0).max(64).optional().meta({
      assumed: 0,
      description: 'Address prefixes to assign at launch, so that the first pods need not wait for them.',
    }),
    associatePublicIPAddress: z
      .boolean()
      .optional()
      .describe('Whether a machine gets a public address. The subnet decides, if absent.'),
    connectionTracking: z
      .strictObject({
        tcpEstablishedTimeout: timeout(60, 432_000, 'an idle TCP connection'),
        udpStreamTimeout: timeout(60, 180, 'an idle UDP stream'),
        udpTimeout: timeout(30, 60, 'a single UDP exchange'),
      })
      .optional()
      .meta({ assumed: {}, description: 'The timeouts of security groups. Only Nitro types are launched.' }),
    detailedMonitoring: z
      .boolean()
      .optional()
      .meta({ assumed: false, description: 'Whether CloudWatch gets metrics each minute, for a charge.' }),
    nestedVirtualization: z.boolean().optional().meta({
      assumed: false,
      description: 'Whether pods can run virtual machines. Only types that offer it are launched.',
    }),
    tenancy: z.enum(['default', 'dedicated']).optional().meta({
      assumed: 'default',
      description: "With `dedicated`, no other account shares a machine's host.",
    }),
    placementGroup: z
      .strictObject({
        name: z.string().min(1).max(255).optional().describe('Selects the one with this name.'),
        id: selectorId,
        partition: z.int().min(1).max(7).optional().describe('In a partition group, the one to launch in.'),
      })
      .refine(({ name, id }) => (name === undefined) !== (id === undefined), 'give either a name or an id')
      .optional()
      .meta({
        perCluster: true,
        description: 'The placement group that machines join.',
        ...cel(['has(self.name) != has(self.id)', 'give either a name or an id']),
      }),
    capacityReservations: z.array(reservationSelector).max(30).optional().meta({
      hashed: false,
      description:
        'Reservations and capacity blocks to fill first, in pools that allow the capacity type `reserved`.',
    }),
  })
  .refine(({ role, instanceProfile }) => (role ?? instanceProfile) !== undefined, {
    error: 'nodes need an identity; give role or instanceProfile',
  })
  .refine(({ role, instanceProfile }) => role === undefined || instanceProfile === undefined, {
    error: 'instanceProfile is given too; remove one of them',
    path: ['role'],
  })
  .meta(cel(['has(self.role) != has(self.instanceProfile)', 'give either role or instanceProfile']));
