import { z } from 'zod';
import { defineResource, type ObjectOf } from '../operator/sdk/resource.js';
import { offeringSchema } from './catalog.js';
import { cel, resourceList } from './fields.js';
import { group } from './names.js';
import { exclusionSchema } from './supply.js';

const spec = z
  .strictObject({
    pool: z.string().describe('The NodePool.'),
    templateHash: z.string().describe('The hash of what the machine is built from.'),
    revision: z.string().optional().describe('The revision that it is built from.'),
    reason: z.string().optional().describe('Why it was launched.'),
    offerings: z
      .array(offeringSchema)
      .max(100)
      .describe('What to launch, best first. Each holds the planned pods.'),
    requests: resourceList.optional().describe('What the planned pods request in all.'),
    pods: z.array(z.string()).optional().describe('The planned pods, as namespace/name.'),
    drivers: z.array(z.string()).optional().describe('The CSI drivers that the planned pods use.'),
    replaces: z.array(z.string()).optional().describe('The nodes that are drained once this one is open.'),
  })
  .meta(cel(['self == oldSelf', "a NodeClaim's spec never changes"]));

const status = z.object({
  providerID: z.string().optional().describe("The cloud's id of the machine."),
  provisioning: z.string().optional().describe('What the cloud says of a machine that has no id yet.'),
  nodeName: z.string().optional().describe('The Node, once it has registered.'),
  instanceType: z.string().optional().describe('The instance type that was launched.'),
  zone: z.string().optional().describe('The zone that it was launched in.'),
  capacityType: z.string().optional().describe('How it was bought.'),
  reservation: z.string().optional().describe('The capacity reservation that it runs in.'),
  price: z.number().optional().describe('Its price for an hour, at launch.'),
  attempt: z.int().optional().describe('How many launch requests have been answered without a machine.'),
  soldOut: z
    .array(z.string())
    .optional()
    .describe('Offerings that had no capacity, as type/zone/capacity type.'),
  exclusions: z
    .array(exclusionSchema.extend({ until: z.string().describe('When it may be tried again.') }))
    .optional()
    .describe('What else the launch showed cannot be had, such as all that a used-up quota covers.'),
  failure: z
    .object({ reason: z.string(), message: z.string() })
    .optional()
    .describe('Why the claim will never have a usable node.'),
  interrupted: z
    .boolean()
    .optional()
    .describe('Whether the cloud has given notice that it takes the machine back.'),
  tagsHash: z.string().optional().describe('Identifies the tags that the machine was last given.'),
});

/** One machine. The operator alone writes it. */
export const NodeClaim = defineResource({
  group,
  version: 'v1',
  kind: 'NodeClaim',
  plural: 'nodeclaims',
  scope: 'Cluster',
  shortNames: ['pwc'],
  categories: ['poolwright'],
  description:
    'One machine. The operator alone writes it; deleting it has the node replaced and drained, and ends the machine.',
  spec,
  status,
  columns: [
    { name: 'Pool', type: 'string', jsonPath: '.spec.pool' },
    { name: 'Type', type: 'string', jsonPath: '.status.instanceType' },
    { name: 'Zone', type: 'string', jsonPath: '.status.zone' },
    { name: 'Capacity', type: 'string', jsonPath: '.status.capacityType' },
    { name: 'Node', type: 'string', jsonPath: '.status.nodeName' },
    { name: 'State', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].reason' },
    { name: 'Hash', type: 'string', jsonPath: '.spec.templateHash', priority: 1 },
    { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
  ],
});

export type NodeClaim = ObjectOf<typeof NodeClaim>;
export type ClaimSpec = z.output<typeof spec>;
export const claimStatusSchema = status;
export type ClaimStatus = z.output<typeof status>;
