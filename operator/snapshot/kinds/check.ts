// The parts of a descriptor's `check` that several kinds share.
import { z } from 'zod';

/** A map in which each of these fields may be absent. */
export const some = (shape: z.ZodRawShape): z.ZodObject => z.object(shape).partial();
export const list = z.array;
export const text = z.string();
export const texts = list(text);
export const textMap = z.record(text, text);
export const number = z.number();

export const taintFields = some({ key: text, operator: text, value: text, effect: text });
export const requirements = list(some({ operator: text, values: texts }).extend({ key: text }));
export const selector = some({ matchLabels: textMap, matchExpressions: requirements });
const nodeTerm = some({ matchExpressions: requirements, matchFields: requirements });
export const nodeTerms = some({ nodeSelectorTerms: list(nodeTerm) });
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
    preferredDuringSchedulingIgnoredDuringExecution: list(some({ weight: number, ...preferred })),
  });
const podAffinity = affinity(list(podTerm), { podAffinityTerm: podTerm });
export const scheduling = some({ nodeSelector: textMap, tolerations: list(taintFields) });
const ports = list(some({ containerPort: number, hostPort: number, hostIP: text, protocol: text }));
const containers = list(some({ ports }));
export const storage = some({ accessModes: texts, storageClassName: text, volumeMode: text });
export const volumeClaimSpecTypes = storage.extend(some({ selector, volumeName: text }).shape);

export const podSpecTypes = some({
  ...scheduling.shape,
  nodeName: text,
  priority: number,
  containers,
  initContainers: containers,
  resourceClaims: list(some({ name: text, resourceClaimName: text, resourceClaimTemplateName: text })),
  affinity: some({
    nodeAffinity: affinity(nodeTerms, { preference: nodeTerm }),
    podAffinity,
    podAntiAffinity: podAffinity,
  }),
  topologySpreadConstraints: list(podTerm.extend({ maxSkew: number, minDomains: number.optional() })),
  volumes: list(some({ ephemeral: some({ volumeClaimTemplate: some({ spec: volumeClaimSpecTypes }) }) })),
});
