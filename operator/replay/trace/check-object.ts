// Checks an object that a trace applies, as far as a replay reads it.
import { z } from 'zod';
import { digest } from '../../../crds/index.js';
import type { KubeObject } from '../../../crds/kubernetes.js';
import { nearest } from '../../../gitops/load/index.js';
import { quote } from '../../../gitops/load/problem.js';
import { isFields, type Fields } from '../../../gitops/load/values.js';
import { checkFieldTypes, diagnose, Malformed, readInto, titleOf, withoutNulls } from '../../input/index.js';
import { Cluster } from '../../snapshot/cluster.js';
import {
  list,
  podSpecTypes,
  selector,
  some,
  text,
  textMap,
  volumeClaimSpecTypes,
} from '../../snapshot/kinds/check.js';
import { readPod, runsToCompletion } from '../../snapshot/pod.js';
import { readVolumeClaimRequest } from '../../snapshot/storage.js';
import type { Workload } from '../../snapshot/workloads.js';
import { releaseAnnotation, traceKinds, trimForTrace } from './format.js';

const whole = z.int().min(0, 'give 0 or more');
const notWholeOrShare = 'give a whole number or a percentage';
const wholeOrShare = z.union([whole, text.regex(/^\d+%$/, notWholeOrShare)], notWholeOrShare);
const atMostAll = wholeOrShare.refine(
  (it) => typeof it === 'number' || !(parseInt(it) > 100),
  'give at most 100%',
);
const rollingUpdate = some({ maxSurge: wholeOrShare, maxUnavailable: wholeOrShare, partition: whole });

const workloadTypes = z.object({
  spec: some({
    ...{
      replicas: whole,
      parallelism: whole,
      completions: whole,
      backoffLimit: whole,
      minReadySeconds: whole,
    },
    ...{ suspend: z.boolean(), paused: z.boolean(), selector, ordinals: some({ start: whole }) },
    strategy: some({ type: z.enum(['RollingUpdate', 'Recreate']), rollingUpdate }),
    updateStrategy: some({ type: text, rollingUpdate }),
    volumeClaimTemplates: list(z.object({ metadata: z.object({ name: text }), spec: volumeClaimSpecTypes })),
  }).extend({
    template: z.object({
      metadata: some({ labels: textMap, annotations: textMap }).optional(),
      spec: podSpecTypes,
    }),
  }),
});

/** Beside those of a snapshot. */
const types: Readonly<Record<string, z.ZodType>> = {
  ...Object.fromEntries(
    ['Deployment', 'ReplicaSet', 'StatefulSet', 'DaemonSet', 'Job'].map((kind) => [kind, workloadTypes]),
  ),
  PodDisruptionBudget: z.object({ spec: some({ minAvailable: atMostAll, maxUnavailable: atMostAll }) }),
  PriorityClass: z.object({ value: z.int(), globalDefault: z.boolean().optional() }),
};

function check(object: Fields): void {
  const own = types[object.kind as string];
  if (own) checkFieldTypes(object, own);
  readInto(new Cluster(), object);
  if (own === workloadTypes) {
    const { metadata, spec } = object as unknown as Workload;
    checkPods(object.kind, spec.template.spec);
    // Reading a pod finds a bad quantity.
    readPod({ metadata, spec: spec.template.spec });
    for (const claim of spec.volumeClaimTemplates ?? []) readVolumeClaimRequest(claim.spec);
  }
  if (object.kind === 'Pod') checkPods(object.kind, object.spec as PodSpec);
  const { minAvailable, maxUnavailable } =
    object.kind === 'PodDisruptionBudget' ? (object.spec as Fields) : ({} as Fields);
  if (minAvailable !== undefined && maxUnavailable !== undefined)
    throw new Malformed('it has both minAvailable and maxUnavailable', 'keep one');
  trimForTrace(object as unknown as KubeObject);
}

type PodSpec = Workload['spec']['template']['spec'];

function checkPods(kind: unknown, spec: PodSpec): void {
  if (spec.containers.length === 0) throw new Malformed('it has no container', 'give one, with its requests');
  if (kind !== 'Job' && kind !== 'Pod' && runsToCompletion(spec))
    throw new Malformed(
      `its pods have the restartPolicy ${quote(spec.restartPolicy)}`,
      'remove that, or apply a Job',
    );
}

function checkKind({ kind, apiVersion }: Fields): void {
  const known = typeof kind === 'string' ? traceKinds.get(kind) : undefined;
  const meant = typeof kind === 'string' && nearest(kind.slice(0, 100), traceKinds.keys());
  if (!known)
    throw new Malformed(
      `a trace cannot apply the kind ${quote(kind)}`,
      meant ? `did you mean "${meant}"?` : `apply only ${[...traceKinds.keys()].join(', ')}`,
    );
  if (apiVersion !== known.apiVersion)
    throw new Malformed(
      `the ${String(kind)} has the apiVersion ${quote(apiVersion)}`,
      `give ${known.apiVersion}`,
    );
}

/** The same text whatever the order of its keys, which tools change as they please. */
const canonical = (value: unknown): unknown =>
  isFields(value)
    ? Object.keys(value)
        .sort()
        .map((key) => [key, canonical(value[key])])
    : Array.isArray(value)
      ? value.map(canonical)
      : value;

/** Returns it trimmed. A pod template always has its release then, as trimming drops fields that a release changes. */
export function checkObject(given: unknown): KubeObject & { readonly kind: string } {
  if (!isFields(given)) throw new Malformed(`apply is ${quote(given)}`, 'give a Kubernetes object');
  checkKind(given);
  const object = withoutNulls(given);
  try {
    check(object);
  } catch {
    const { cause, fix } = diagnose(object, check, 'write it as kubectl apply takes it');
    throw new Malformed(
      `${isFields(object.metadata) && object.metadata.name ? titleOf(object, 0) : `the ${String(object.kind)}`}: ${cause}`,
      fix,
    );
  }
  if (types[object.kind as string] === workloadTypes) {
    const { template } = (object as unknown as Workload).spec;
    const annotations = {
      [releaseAnnotation]: digest(canonical(template), 10),
      ...template.metadata?.annotations,
    };
    template.metadata = { ...template.metadata, annotations };
    if (object.kind === 'Job') template.spec.restartPolicy ??= 'Never';
  }
  return trimForTrace(object as unknown as KubeObject & { kind: string });
}
