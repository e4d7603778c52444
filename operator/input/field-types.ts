// Checks the types of the fields that snapshot/ copies without parsing. An API server has validated them, but a file
// may hold anything. A wrong type would fail in the planner or, worse, give a pod that silently matches nothing.
import { z } from 'zod';
import { claimStatusSchema } from '../../crds/node-claim.js';
import { pathText, valueAt } from '../../gitops/load/issues.js';
import { quote } from '../../gitops/load/problem.js';
import type { Fields } from '../../gitops/load/values.js';
import { Malformed } from './malformed.js';

/** A map in which each of these fields may be absent. */
const some = (shape: z.ZodRawShape): z.ZodObject => z.object(shape).partial();
const text = z.string();
const texts = z.array(text);
const textMap = z.record(text, text);
const number = z.number();

const taintFields = some({ key: text, operator: text, value: text, effect: text });
const requirements = z.array(some({ operator: text, values: texts }).extend({ key: text }));
const selector = some({ matchLabels: textMap, matchExpressions: requirements });
const nodeTerm = some({ matchExpressions: requirements, matchFields: requirements });
const nodeTerms = some({ nodeSelectorTerms: z.array(nodeTerm) });
const podTerm = some({
  labelSelector: selector,
  namespaceSelector: selector,
  namespaces: texts,
  matchLabelKeys: texts,
  mismatchLabelKeys: texts,
}).extend({ topologyKey: text });
const affinity = (required: z.ZodType, preferred: z.ZodRawShape): z.ZodObject =>
  some({
    requiredDuringSchedulingIgnoredDuringExecution: required,
    preferredDuringSchedulingIgnoredDuringExecution: z.array(some({ weight: number, ...preferred })),
  });
const podAffinity = affinity(z.array(podTerm), { podAffinityTerm: podTerm });
const scheduling = some({ nodeSelector: textMap, tolerations: z.array(taintFields) });
const ports = z.array(some({ containerPort: number, hostPort: number, hostIP: text, protocol: text }));
const containers = z.array(some({ ports }));
const storage = some({ accessModes: texts, storageClassName: text, volumeMode: text });
const claimSpec = storage.extend(some({ selector, volumeName: text }).shape);

const podSpec = some({
  ...scheduling.shape,
  nodeName: text,
  priority: number,
  containers,
  initContainers: containers,
  affinity: some({
    nodeAffinity: affinity(nodeTerms, { preference: nodeTerm }),
    podAffinity,
    podAntiAffinity: podAffinity,
  }),
  topologySpreadConstraints: z.array(podTerm.extend({ maxSkew: number, minDomains: number.optional() })),
  volumes: z.array(some({ ephemeral: some({ volumeClaimTemplate: some({ spec: claimSpec }) }) })),
});
const csi = some({ driver: text, volumeHandle: text });
const drivers = z.array(some({ name: text, topologyKeys: texts, allocatable: some({ count: number }) }));

const shapes = new Map<unknown, z.ZodType>(
  Object.entries<z.ZodRawShape>({
    Pod: { spec: podSpec, status: some({ nominatedNodeName: text }) },
    DaemonSet: { spec: some({ template: some({ metadata: some({ labels: textMap }), spec: podSpec }) }) },
    Node: { spec: some({ providerID: text, taints: z.array(taintFields.extend({ key: text })) }) },
    NodeClaim: { status: claimStatusSchema },
    PodDisruptionBudget: {
      spec: some({ selector }),
      status: some({
        disruptionsAllowed: number,
        currentHealthy: number,
        desiredHealthy: number,
        expectedPods: number,
      }),
    },
    RuntimeClass: { scheduling },
    PersistentVolumeClaim: { spec: claimSpec },
    PersistentVolume: { spec: some({ ...storage.shape, csi, nodeAffinity: some({ required: nodeTerms }) }) },
    StorageClass: {
      provisioner: text,
      allowedTopologies: z.array(some({ matchLabelExpressions: requirements })),
    },
    CSINode: { spec: some({ drivers }) },
    CSIStorageCapacity: { storageClassName: text, nodeTopology: selector },
    VolumeAttachment: { spec: some({ nodeName: text, source: some({ persistentVolumeName: text }) }) },
    ControllerRevision: { revision: number },
  }).map(([kind, shape]) => [kind, some(shape)]),
);

const typeNames: Readonly<Record<string, string>> = {
  string: 'text',
  array: 'a list',
  object: 'a map',
  record: 'a map',
  int: 'a whole number',
};

/** Throws a Malformed for the first field of the wrong type. */
export function checkFieldTypes(object: Fields): void {
  const issue = shapes.get(object.kind)?.safeParse(object).error?.issues[0];
  if (!issue) return;
  const [field, value] = [pathText(issue.path), valueAt(object, issue.path)];
  if (value === undefined) throw new Malformed(`${field} is missing`, 'add it');
  if (issue.code !== 'invalid_type') throw new Malformed(`${field} is not valid`, issue.message);
  const needsQuotes = issue.expected === 'string' && typeof value !== 'object';
  throw new Malformed(
    `${field} must be ${typeNames[issue.expected] ?? `a ${issue.expected}`}, not ${quote(value)}`,
    needsQuotes ? 'put it in quotes' : 'write it as kubectl get prints it',
  );
}
