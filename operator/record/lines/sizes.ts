// The containers of a workload's pods as they really are, which its template may not show.
import { isDeepStrictEqual } from 'node:util';
import { releaseIn } from '../../replay/trace/index.js';
import type { PodSpec, Sizes, TracedObject } from './types.js';

export const sizesIn = ({ containers, initContainers, resources }: PodSpec): Sizes => ({
  containers,
  ...(initContainers && { initContainers }),
  ...(resources && { resources }),
});

/**
 * Webhooks add sidecars and change requests in pods alone. Within a release, the sizes that the trace has stand for as
 * long as any pod has them or there is no pod, so pods that differ do not take turns.
 */
export function withRealSizes(
  workload: TracedObject,
  earlier: TracedObject | undefined,
  real: readonly Sizes[],
): TracedObject {
  const template = workload.spec?.template;
  if (!template) return workload;
  const earlierSpec =
    earlier && releaseIn(earlier.spec?.template) === releaseIn(template) && earlier.spec?.template?.spec;
  const known = earlierSpec ? sizesIn(earlierSpec) : undefined;
  const sizes = real.find((each) => isDeepStrictEqual(each, known)) ?? real[0] ?? known;
  return {
    ...workload,
    spec: { ...workload.spec, template: { ...template, spec: { ...template.spec, ...sizes } } },
  };
}
