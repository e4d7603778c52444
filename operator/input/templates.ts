// Templates that the API server accepts, and that a kubelet or their cloud would refuse.
import { NodePool, NodeTemplate, skewFault } from '../../crds/index.js';
import { InputError, kubeletProblems, type Manifests, type Problem } from '../../gitops/load/index.js';
import { TemplateRejected } from '../cloud/cloud.js';
import type { TemplateCheck } from '../cloud/provider.js';
import type { PlanWarning } from '../planner/types.js';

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
        return problemIn(template, error);
      }
    });
  });
  return [...kubeletProblems(manifests), ...ofClouds];
}

/** What the checks doubt in templates that they pass. */
export const templateDoubts = ({ templates }: Manifests, checks: readonly TemplateCheck[]): Problem[] =>
  templates.flatMap((template) =>
    checks
      .flatMap((check) => check(NodeTemplate.spec.parse(template.object.spec)))
      .map((doubt) => problemIn(template, doubt)),
  );

const problemIn = (
  template: Manifests['templates'][number],
  { problem: cause, path, fix = 'correct it' }: TemplateRejected,
): Problem => ({ ...template.placeOf(['spec', ...path]), cause, fix });

/** Refuses each template whose kubelet the API server would not support. Without its version, it can only warn. */
export function checkSkew({ templates }: Manifests, server: string | undefined): PlanWarning[] {
  const pinned = templates
    .map((template) => ({ template, spec: NodeTemplate.spec.parse(template.object.spec) }))
    .filter(({ spec }) => spec.image.kubernetesVersion !== undefined);
  if (server === undefined)
    return pinned.map(({ template }) => ({
      object: `NodeTemplate ${template.object.metadata.name}`,
      reason: 'SkewUnchecked',
      message:
        "The control plane's version is not known, so image.kubernetesVersion is not checked against it. Give a file of poolwright snapshot.",
    }));
  const problems = pinned.flatMap(({ template, spec }) => {
    const fault = skewFault(spec, server);
    return fault ? { ...template.placeOf(['spec', ...fault.path]), cause: fault.cause, fix: fault.fix } : [];
  });
  if (problems.length > 0) throw new InputError(problems);
  return [];
}
