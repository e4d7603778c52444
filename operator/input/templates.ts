// Templates that the API server accepts, and that a kubelet or their cloud would refuse.
import { NodePool, NodeTemplate } from '../../crds/index.js';
import { kubeletProblems, type Manifests, type Problem } from '../../gitops/load/index.js';
import { TemplateRejected } from '../cloud/cloud.js';
import type { TemplateCheck } from '../cloud/provider.js';

/** The first fault that each check finds in each template, alone or with the labels and taints of a pool that uses it. */
export function templateProblems(manifests: Manifests, checks: readonly TemplateCheck[]): Problem[] {
  const { templates, pools } = manifests;
  const poolSpecs = pools.flatMap(({ object }) => NodePool.spec.safeParse(object.spec).data ?? []);
  const ofClouds = templates.flatMap((template) => {
    const spec = NodeTemplate.spec.safeParse(template.object.spec).data;
    if (!spec) return [];
    const users = poolSpecs.filter(({ templateRef }) => templateRef.name === template.object.metadata.name);
    return checks.flatMap((check) => {
      try {
        for (const pool of [undefined, ...users]) check(spec, pool);
        return [];
      } catch (error) {
        if (!(error instanceof TemplateRejected)) throw error;
        const { problem: cause, path, fix = 'correct it' } = error;
        return { ...template.placeOf(['spec', ...path]), cause, fix };
      }
    });
  });
  return [...kubeletProblems(manifests), ...ofClouds];
}
