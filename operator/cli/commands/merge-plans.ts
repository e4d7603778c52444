import { basename, extname } from 'node:path';
import { readObjects } from '../../../gitops/load/index.js';
import { pathText } from '../../../gitops/load/issues.js';
import { refuse } from '../../../gitops/load/problem.js';
import { mergedMarkdown, type ClusterPlan } from '../../report/plan-markdown.js';
import { planSchema } from '../../report/plan-schema.js';
import { checkStandardInput, sourceName } from '../input/paths.js';

export async function mergePlans(paths: readonly string[]): Promise<void> {
  checkStandardInput(...paths);
  const fix = 'give what poolwright plan prints with -o json';
  const plans: ClusterPlan[] = [];
  for (const path of paths) {
    const file = sourceName(path);
    const objects = await readObjects(path);
    if (objects.length === 0) refuse({ file }, 'holds no Plan', fix);
    for (const object of objects) {
      if (object.kind !== 'Plan')
        refuse({ file }, `holds a ${String(object.kind)}, which is not a Plan`, fix);
      const { data, error } = planSchema.safeParse(object);
      if (!data) refuse({ file }, `the Plan's ${pathText(error.issues[0]?.path ?? [])} is not valid`, fix);
      plans.push({ name: data.cluster ?? basename(file, extname(file)), plan: data });
    }
  }
  process.stdout.write(mergedMarkdown(plans));
}
