// The `kubelet` block of a NodeTemplate.
import { z } from 'zod';
import { duration, quantity } from './fields.js';
import { quantityPattern } from './quantity.js';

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

const percent = z.int().min(0).max(100).optional();

export const kubeletSchema = z.strictObject({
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
  podsPerCore: z.int().min(0).max(10_000).optional().meta({
    assumed: 0,
    description: 'Lowers the pod slots of a node to this many for each CPU. 0 sets no such bound.',
  }),
  evictionSoft: z.partialRecord(z.enum(signals), threshold).optional().meta({
    assumed: {},
    description: 'Thresholds that must be passed for a grace period before pods are evicted.',
  }),
  evictionSoftGracePeriod: z
    .partialRecord(z.enum(signals), duration)
    .optional()
    .meta({ assumed: {}, description: 'That period, for each signal of `evictionSoft`.' }),
  evictionMaxPodGracePeriod: z
    .int()
    .min(0)
    .max(86_400)
    .optional()
    .describe('The most seconds that a pod gets to shut down in a soft eviction.'),
  imageGCHighThresholdPercent: percent.describe('The use of the disk at which unused images are deleted.'),
  imageGCLowThresholdPercent: percent.describe('The use of the disk at which that stops.'),
  cpuCFSQuota: z.boolean().optional().describe('Whether CPU limits are enforced.'),
  extraConfig: z.record(z.string().max(63), z.unknown()).optional().meta({
    assumed: {},
    description:
      'Any other fields of a KubeletConfiguration, passed on as they are. Not for bottlerocket or custom.',
  }),
});
