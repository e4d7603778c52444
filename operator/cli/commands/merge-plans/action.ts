import { basename, extname } from 'node:path';
import type { z } from 'zod';
import { readObjects } from '../../../../gitops/load/index.js';
import { pathText } from '../../../../gitops/load/issues.js';
import { refuse } from '../../../../gitops/load/problem.js';
import type { Plan } from '../../../planner/types.js';
import { commentMarkdown, type ClusterReplay } from '../../../report/comment.js';
import { planSchema } from '../../../report/plan-schema.js';
import { replaySchema } from '../../../report/replay/schema.js';
import { checkStandardInput, sourceName } from '../../read/paths.js';

interface PlanFile {
  readonly file: string;
  readonly plan: Plan;
}

const fix = 'give what poolwright plan prints with -o json';

export async function mergePlans(paths: readonly string[]): Promise<void> {
  checkStandardInput(...paths);
  const plans: PlanFile[] = [];
  const replays: { file: string; replay: ClusterReplay['replay'] }[] = [];
  for (const path of paths) {
    const file = sourceName(path);
    const objects = await readObjects(path);
    if (objects.length === 0) refuse({ file }, 'holds no Plan', fix);
    for (const object of objects) {
      if (object.kind === 'Plan')
        plans.push({ file, plan: checked(file, 'Plan', planSchema.safeParse(object)) });
      else if (object.kind === 'Replay')
        replays.push({ file, replay: checked(file, 'Replay', replaySchema.safeParse(object)) });
      else refuse({ file }, `holds a ${String(object.kind)}, which is not a Plan`, fix);
    }
  }
  if (plans.length === 0 && replays[0])
    refuse(
      { file: replays[0].file },
      'is a Replay, and no file holds a Plan',
      'for a replay alone, run poolwright replay with -o markdown',
    );

  // A replay is named as the plan is whose file has the same name, in any folder.
  const replayName = (file: string): string => {
    const own = plans.find((each) => stem(each.file) === stem(file));
    return own ? nameOf(own, plans) : stem(file);
  };
  process.stdout.write(
    commentMarkdown(
      plans.map((each) => ({ name: nameOf(each, plans), plan: each.plan })),
      replays.map(({ file, replay }) => ({ name: replayName(file), replay })),
    ),
  );
}

function checked<T>(file: string, kind: 'Plan' | 'Replay', result: z.ZodSafeParseResult<T>): T {
  if (result.success) return result.data;
  const field = pathText(result.error.issues[0]?.path ?? []);
  refuse(
    { file },
    `the ${kind}'s ${field} is not valid`,
    `give what poolwright ${kind.toLowerCase()} prints with -o json`,
  );
}

const stem = (file: string): string => basename(file, extname(file));

/** The cluster's name, or the file's where that is missing or would not tell two plans apart. */
function nameOf({ file, plan }: PlanFile, plans: readonly PlanFile[]): string {
  const isShared = plans.some((other) => other.file !== file && other.plan.cluster === plan.cluster);
  return (isShared ? undefined : plan.cluster) ?? stem(file);
}
