import { createHash } from 'node:crypto';
import { z } from 'zod';
import { deviceGroupSchema, offeringSchema } from '../../../crds/index.js';
import { defineResource, type ObjectOf } from '../../sdk/index.js';

export const faults = [
  'NeverJoins',
  'KubeletStopped',
  'NotReady',
  'PodsFail',
  'SmallDisk',
  'NoDevices',
  'DiskFull',
] as const;

/** A sandbox with real machines writes this ConfigMap, with the key `architecture`. */
export const hostConfigMap = 'local-host';

const strings = z.record(z.string(), z.string());
const amounts = z.record(z.string(), z.int().min(0));
const time = z.string().meta({ format: 'date-time' });

export const LocalMachine = defineResource({
  group: 'sandbox.poolwright.dev',
  version: 'v1',
  kind: 'LocalMachine',
  plural: 'localmachines',
  scope: 'Cluster',
  description: 'A machine of the local cloud. Deleting it makes the machine vanish.',
  spec: z.strictObject({
    claim: z.string().describe('The NodeClaim that it was launched for.'),
    launchedAt: time.describe('When it was launched.'),
    offering: offeringSchema.describe('What was bought.'),
    providerID: z.string().optional().describe("Its Node's, when it stands in for another cloud's machine."),
    image: z.string().describe('The image that it boots.'),
    labels: strings.describe(
      'The labels of its Node. A real kubelet sets only some, and the operator adds the rest.',
    ),
    taints: z
      .array(z.strictObject({ key: z.string(), value: z.string().optional(), effect: z.string() }))
      .describe('The taints that its kubelet registers with.'),
    kubelet: z
      .strictObject({
        config: z.string().describe('Fields of its KubeletConfiguration, as JSON.'),
        labels: strings.describe('The labels that it sets by itself.'),
      })
      .optional()
      .describe("What a real machine's kubelet is told, as it would be on AWS."),
    script: z.string().optional().describe('What a real machine runs before its kubelet.'),
    staticPod: amounts.optional().describe('The requests of a static pod that a simulated machine runs.'),
    capacity: amounts.describe('What it has, in millicores, bytes and devices. Storage is its disk.'),
    allocatable: amounts.describe('What its kubelet leaves for pods.'),
    volumeLimits: amounts.describe('The most volumes that it attaches, by CSI driver.'),
    devices: z
      .array(deviceGroupSchema)
      .optional()
      .describe('What a simulated machine publishes in ResourceSlices.'),
    bootSeconds: z.number().min(0).describe('The time from launch until its Node registers.'),
    agentSeconds: z.number().min(0).describe('The time from then until its node agents are up.'),
    tags: strings.describe("The template's tags."),
    aws: z.string().optional().describe("The template's `aws` block as JSON. It is recorded, not simulated."),
    fault: z.enum(faults).optional().describe('What is wrong with it. May be set or removed while it runs.'),
    interrupted: z
      .boolean()
      .optional()
      .describe('Set it to give notice that the machine will be taken back.'),
  }),
  status: z.object({
    registeredAt: time.optional().describe('When its Node registered, which happens once.'),
    pid: z.int().optional().describe("The host's id for a real machine's first process."),
  }),
  columns: [
    { name: 'Claim', type: 'string', jsonPath: '.spec.claim' },
    { name: 'Type', type: 'string', jsonPath: '.spec.offering.instanceType' },
    { name: 'Zone', type: 'string', jsonPath: '.spec.offering.zone' },
    { name: 'Fault', type: 'string', jsonPath: '.spec.fault' },
    { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
  ],
});
export type LocalMachine = ObjectOf<typeof LocalMachine>;

export function fingerprint(...parts: string[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex');
}

/** A token always gives the same name, so the API server itself refuses a second launch. */
export function machineName(cluster: string, token: string): string {
  return `local-${fingerprint(cluster, token).slice(0, 10)}`;
}

export function isMachineName(name: string): boolean {
  return /^local-[0-9a-f]{10}$/.test(name);
}

export function providerIDOf(machine: {
  readonly metadata: { readonly name: string };
  readonly spec: { readonly offering: { readonly zone: string }; readonly providerID?: string };
}): string {
  return machine.spec.providerID ?? `local:///${machine.spec.offering.zone}/${machine.metadata.name}`;
}
