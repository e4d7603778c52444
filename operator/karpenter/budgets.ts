// Karpenter caps only the reasons and times that a budget covers. Ours fall back to 10%, and know more reasons.
import { z } from 'zod';
import { countOrPercent } from '../../crds/fields.js';
import { budgetedReasons, type BudgetedReason } from '../../crds/index.js';
import { isSchedule } from '../../crds/schedule.js';
import type { Field, Fields } from './field.js';
import type { Era } from './kinds.js';
import { duration, without } from './short.js';

const voluntary = ['Drifted', 'Empty', 'Underutilized'] as const;
/** Karpenter drains a deleted pool all at once. We keep our 10%, or a rename that breaks a pool would take every node. */
const uncapped = budgetedReasons.filter((it) => it !== 'PoolRemoved');
const reasonList = z.array(z.enum(voluntary));
const cron = z.string().refine(isSchedule, 'expected a five-field cron schedule that can fire, or @daily');

/** Karpenter takes any count. Ours end at six digits, which no pool reaches. */
const size = z
  .preprocess(
    (value) => (typeof value === 'string' && /^[1-9]\d{6,}$/.test(value) ? 999_999 : value),
    countOrPercent,
  )
  .transform((value) => (String(value).endsWith('%') ? value : Number(value)));

/** Budgets that allow, at every time and for every reason but `PoolRemoved`, what Karpenter allows. */
export function readBudgets(field: Field, era: Exclude<Era, 'alpha'>): Fields[] {
  // Expiry left the budgets with v1.
  const governed: readonly BudgetedReason[] = era === 'beta' ? [...voluntary, 'Expired'] : voluntary;
  const tenthForGoverned = [{ nodes: '100%', reasons: uncapped.filter((it) => !governed.includes(it)) }];
  if (!field.isSet) return tenthForGoverned;

  const budgets = field.items().flatMap((item) => {
    const reasons = item.get('reasons').read(reasonList) ?? governed;
    if (item.get('schedule').isSet !== item.get('duration').isSet)
      item.refuse('schedule and duration go together; give both or neither');
    const budget = {
      nodes: item.get('nodes').read(size) ?? '10%',
      reasons: [...new Set(reasons)],
      schedule: item.get('schedule').read(cron),
      duration: item.get('duration').read(duration),
    };
    if (reasons.length > 0) return budget;
    item.drop('its empty list of reasons limits nothing');
    return [];
  });
  const isUsual = budgets.every(
    ({ nodes, reasons, schedule }) => nodes === '10%' && reasons.length === governed.length && !schedule,
  );
  if (isUsual && budgets.length > 0) return tenthForGoverned;
  return [...budgets.map((budget) => without({}, budget)), { nodes: '100%', reasons: uncapped }];
}
