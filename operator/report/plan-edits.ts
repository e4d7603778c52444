// What a change does to pools and templates, as lines of a plan.
import type { FieldChange, Taint } from '../../crds/index.js';
import type { Edit, Plan, PlannedPool } from '../planner/types.js';
import { cyan, dim, green, indent, red, yellow, type Line } from './lines.js';
import { firstOf } from './sections.js';
import { count } from './words.js';

const fieldLines = (fields: readonly FieldChange[]): Line[] =>
  firstOf(
    fields.map((each) => [each] as const),
    'field',
    (shown) => shown.map(([each]) => changeLine(each)),
  );

/** `plan` is what the change causes. */
export function poolLines({ pools, launch }: Plan): Line[] {
  return pools.flatMap((pool) => {
    const { name, change, changes = [], pending = [], overrides = [] } = pool;
    const takesPods = launch.some((it) => it.pool === name && it.replaces.length > 0);
    const details = indent(
      [
        ...fieldLines(takesPods && pending.length > 0 ? pending : changes),
        ...(takesPods ? [[dim(proofOf(pool))]] : []),
        ...overrides.map((override) => [yellow(override)]),
      ],
      4,
    );
    if (change === 'Added') return [[green('+ '), name, ' is new'], ...details];
    if (change === 'Removed') return [[red('- '), name, ' is deleted'], ...details];
    if (changes.length > 0) return [[yellow('~ '), name, ' rolls, because of'], ...details];
    if (takesPods) return [[yellow('~ '), name, ' gets new nodes for running pods'], ...details];
    return details.length > 0 ? [['  ', name, ' is overridden'], ...details] : [];
  });
}

const proofOf = ({ trial }: PlannedPool): string =>
  trial
    ? `A canary goes first: ${count(trial.canary, 'new node')} must hold healthy pods for ${trial.soak} on ${trial.architectures.join(' and ')}, or no more pods move.`
    : 'No canary goes first.';

/** Those that are active, and all those of a pool whose schedules the change touches. */
export function scheduleLines({ edits = [], pools }: Plan): Line[] {
  const touches = ({ kind, change, fields }: Edit): boolean =>
    kind === 'NodePool' &&
    (change === 'Added' || fields.some(({ field }) => field.startsWith('spec.schedules')));
  const touched = new Set(edits.filter(touches).map(({ name }) => name));
  return pools.flatMap(({ name: pool, change, schedules = [] }) =>
    schedules
      .filter(({ active }) => active || change === 'Added' || touched.has(pool))
      .flatMap(({ name, active, start, end, message }): Line[] => [
        ['  ', `${pool}: `, cyan(name), ` ${message}`],
        [
          '    ',
          dim(
            active
              ? `It is active until ${end}.`
              : `It next runs from ${start} to ${end}. To see that, add --now ${start}.`,
          ),
        ],
      ]),
  );
}

/** What the pools' lines do not tell already. */
export function editLines({ edits = [], pools }: Plan): Line[] {
  const told = new Set(pools.flatMap(({ changes = [] }) => changes.map(({ field }) => field)));
  return edits.flatMap(({ kind, name, change, fields }: Edit): Line[] => {
    if (change !== 'Changed') {
      if (kind === 'NodePool') return [];
      return [
        change === 'Added'
          ? [green('+ '), `${kind} ${name} is new`]
          : [red('- '), `${kind} ${name} is deleted`],
      ];
    }
    const root = kind === 'NodePool' ? 'pool' : 'template';
    const lines = fieldLines(fields.filter(({ field }) => !told.has(field.replace(/^spec/, root))));
    return lines.length > 0 ? [[yellow('~ '), `${kind} ${name}`], ...indent(lines, 4)] : [];
  });
}

export function changeLine({ field, before, after }: FieldChange): Line {
  if (/^(template|spec)\.userData$/.test(field))
    return [cyan(field), ': changed ', dim('(not shown, as it may hold secrets)')];
  const show = (value: unknown): string => {
    if (value === undefined || (Array.isArray(value) && value.length === 0)) return '(none)';
    if (/^pool\.(taints|startupTaints)$/.test(field) && Array.isArray(value) && !value.includes(null))
      return (value as Taint[]).map((t) => `${t.key}${t.value ? `=${t.value}` : ''}:${t.effect}`).join(', ');
    const requirements = [value].flat();
    if (/^spec\.requirements(\[\d+\])?$/.test(field) && requirements.every(isRequirement))
      return requirements
        .map(({ key, operator, values }) => `${key} ${operator} [${values.join(', ')}]`)
        .join(', ');
    return typeof value === 'string' && value !== '' ? value : JSON.stringify(value);
  };
  return [cyan(field), ': ', red(show(before)), ' → ', green(show(after))];
}

const isRequirement = (value: unknown): value is { key: string; operator: string; values: unknown[] } =>
  typeof value === 'object' && value !== null && 'values' in value && Array.isArray(value.values);
