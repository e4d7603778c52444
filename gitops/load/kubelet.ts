import { kubeletFaults, NodeTemplate } from '../../crds/index.js';
import type { Manifests } from './manifests.js';
import type { Problem } from './problem.js';

/** Not part of every load, so that the commit which mends such a template can still be compared with the one before. */
export function kubeletProblems({ templates }: Pick<Manifests, 'templates'>): Problem[] {
  return templates.flatMap((template) => {
    const spec = NodeTemplate.spec.safeParse(template.object.spec).data;
    return (spec ? kubeletFaults(spec) : []).map(({ path, cause, fix }) => ({
      ...template.placeOf(['spec', ...path]),
      cause,
      fix,
    }));
  });
}
