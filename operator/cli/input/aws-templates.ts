// Templates that the API server accepts, and that EC2 would refuse.
import { NodePool, NodeTemplate } from '../../../crds/index.js';
import type { Manifests, Problem } from '../../../gitops/load/index.js';
import { checkTemplate } from '../../cloud/aws/check.js';
import { TemplateRejected } from '../../cloud/cloud.js';

/** For those with an `aws` block: the first fault of each, alone or with the labels and taints of a pool that uses it. */
export function awsProblems({ templates, pools }: Manifests): Problem[] {
  const poolSpecs = pools.flatMap(({ object }) => NodePool.spec.safeParse(object.spec).data ?? []);
  return templates.flatMap((template) => {
    const spec = NodeTemplate.spec.safeParse(template.object.spec).data;
    if (!spec?.aws) return [];
    const users = poolSpecs.filter(({ templateRef }) => templateRef.name === template.object.metadata.name);
    try {
      for (const pool of [undefined, ...users]) checkTemplate(spec, pool);
      return [];
    } catch (error) {
      if (!(error instanceof TemplateRejected)) throw error;
      const { problem: cause, path, fix = 'correct it' } = error;
      return { ...template.placeOf(['spec', ...path]), cause, fix };
    }
  });
}
