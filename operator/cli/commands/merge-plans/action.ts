import { basename, extname } from 'node:path';
import { readObjects } from '../../../../gitops/load/index.js';
import { pathText } from '../../../../gitops/load/issues.js';
import { refuse } from '../../../../gitops/load/problem.js';
import type { Plan } from '../../../planner/types.js';
import { mergedMarkdown, type ClusterPlan } from '../../../report/plan-markdown.js';
import { planSchema } from '../../../report/plan-schema.js';
import { checkStandardInput, sourceName } from '../../read/paths.js';

interface PlanFile {
  readonly file: string;
  readonly plan: Plan;
}

export async function mergePlans(paths: readonly string[]): Promise<void> {
  checkStandardInput(...paths);
  const fix = 'give what poolwright plan prints with -o json';
  const plans: PlanFile[] = [];
  for (const path of paths) {
    const file = sourceName(path);
    const objects = await readObjects(path);
    if (objects.length === 0) refuse({ file }, 'holds no Plan', fix);
    for (const object of objects) {
      if (object.kind !== 'Plan')
        refuse({ file }, `holds a ${String(object.kind)}, which is not a Plan`, fix);
      const { data, error } = planSchema.safeParse(object);
      if (!data) refuse({ file }, `the Plan's ${pathText(error.issues[0]?.path ?? [])} is not valid`, fix);
      plans.push({ file, plan: data });
    }
  }
  process.stdout.write(mergedMarkdown(named(plans)));
}

/** By the cluster's name, or by the file's where that is missing or would not tell two plans apart. */
function named(plans: readonly PlanFile[]): ClusterPlan[] {
  return plans.map(({ file, plan }) => {
    const isShared = plans.some((other) => other.file !== file && other.plan.cluster === plan.cluster);
    return { name: (isShared ? undefined : plan.cluster) ?? basename(file, extname(file)), plan };
  });
}
