import type { FieldChange, Taint } from '../../crds/index.js';
import type { Edit, Launch, Plan, PlannedPool, Removal } from '../planner/types.js';
import { blockerLines, comparisonLines, comparisonRemarks, moveBlockerLines } from './comparison-text.js';
import { bold, cyan, dim, green, indent, paragraphs, red, table, yellow, type Line } from './lines.js';
import { firstOf, longestList, warningLines } from './sections.js';
import { inert } from './inert.js';
import { caused, deletedPools, drainedCost, isNoCluster, summarise } from './summary.js';
import { count, groupBy, hourly, monthly, some } from './words.js';

export interface Section {
  readonly title: string;
  readonly lines: readonly Line[];
  /** Whether it is one of the waves, which a comment folds away. */
  readonly isWave?: boolean;
}

/** A plan for people: one line that sums it up, then the details. */
export function planLines(plan: Plan): Line[] {
  const blocks = planSections(plan).map(({ title, lines }) => [[bold(title)], ...indent(lines)]);
  return paragraphs([headline(plan), ...remarks(plan).map((text) => [text])], ...blocks);
}

export function planSections(plan: Plan): Section[] {
  const { comparison } = plan;
  return [
    ...(comparison
      ? [
          section('The same pods, a month', comparisonLines(comparison)),
          section(
            `Would block the move: ${count(comparison.blocked.length, 'node')}`,
            moveBlockerLines(comparison),
          ),
        ]
      : []),
    section('Pools', poolLines(plan.pools)),
    section('Other edits', editLines(plan)),
    ...waves(plan),
    blocked(plan),
    unschedulable(plan),
    section('Warnings', warningLines(plan.warnings)),
  ].filter(({ lines }) => lines.length > 0);
}

/** Sentences that follow the headline. Like it, they hold no text of a user's. */
export function remarks(plan: Plan): string[] {
  const { estimate, cost, comparison } = plan;
  const [all, own] = [summarise(plan), summarise(caused(plan))];
  const anyway = (['replaced', 'added', 'removed', 'drained', 'blocked'] as const)
    .filter((what) => all[what] > own[what])
    .map((what) => `${all[what] - own[what]} ${what}`);
  const settled = monthly(cost.withoutChange ?? cost.before);
  const without = [...anyway, ...(settled === monthly(cost.before) ? [] : [`${settled} a month`])];
  return [
    ...(all.drained > 0 ? [drainRemark(plan)] : []),
    ...(estimate ? [`${count(estimate.waves, 'wave')}, about ${roughly(estimate.seconds)}.`] : []),
    ...(without.length > 0 ? [`Even without this change: ${without.join(', ')}.`] : []),
    ...(comparison ? comparisonRemarks(comparison) : []),
  ];
}

function drainRemark(plan: Plan): string {
  const { cost, unpriced } = drainedCost(plan);
  const net = plan.cost.after - plan.cost.before - cost;
  const left = 'Drained nodes are left to their owner, and cost money until it removes them.';
  return unpriced > 0
    ? `${left} The catalog has no price for ${unpriced} of them.`
    : `${left} Then the net change is ${net > 0 ? '+' : '-'}${monthly(Math.abs(net))} a month.`;
}

/** Follows our own cost, which a migration can only raise. */
export function againstDrained(plan: Pick<Plan, 'remove'>): string {
  const { cost, unpriced } = drainedCost(plan);
  return cost > 0 ? `, against ${unpriced > 0 ? 'over ' : ''}${monthly(cost)} for the drained nodes` : '';
}

export function roughly(seconds: number): string {
  const minutes = Math.max(1, Math.round(seconds / 60));
  return minutes < 120 ? count(minutes, 'minute') : count(Math.round(minutes / 60), 'hour');
}

export function headline(plan: Plan): Line {
  const deleted = deletedPools(plan);
  if (isNoCluster(plan)) {
    const rolling = plan.pools.filter(({ changes }) => changes?.length).length;
    const compared = plan.pools.some(({ change, changes }) => change ?? changes);
    const rolls = compared
      ? `${count(rolling, 'pool')} would roll`
      : `${count(plan.pools.length, 'pool')} checked`;
    return [
      bold('Plan: '),
      ...(deleted ? [red(`${count(deleted, 'pool')} would be deleted`), ', '] : []),
      `${rolls}. No cluster was read, so nodes and cost are unknown.`,
    ];
  }
  const { replaced, replacements, added, removed, drained, blocked } = summarise(plan);
  const { before, after } = plan.cost;
  const tone = (number: number, paint: typeof green, text: string): Line[number] =>
    number ? paint(text) : text;
  const by = replacements === replaced ? '' : ` by ${replacements}`;
  const difference =
    after > before ? red(`+${monthly(after - before)}`) : green(`-${monthly(before - after)}`);
  return [
    bold('Plan: '),
    ...(deleted ? [red(`${count(deleted, 'pool')} deleted`), '. '] : []),
    tone(replaced, yellow, `${count(replaced, 'node')} replaced${by}`),
    ', ',
    tone(added, green, `${added} added`),
    ', ',
    tone(removed, red, `${removed} removed`),
    ...(drained ? [', ', yellow(`${drained} drained`)] : []),
    ...(blocked ? [', ', red(`${blocked} blocked`)] : []),
    `. Cost a month: ${monthly(before)} → ${monthly(after)}`,
    ...(monthly(before) === monthly(after) ? [] : [' (', difference, ')']),
    againstDrained(plan),
    '.',
  ];
}

const section = (title: string, lines: readonly Line[]): Section => ({ title, lines: lines.map(inert) });

const anywayNote = ({ anyway }: { anyway?: true }): string => (anyway ? ' [anyway]' : '');

function poolLines(pools: readonly PlannedPool[]): Line[] {
  return pools.flatMap(({ name, change, changes = [], overrides = [] }) => {
    const details = indent(
      [
        ...firstOf(
          changes.map((each) => [each] as const),
          'field',
          (shown) => shown.map(([each]) => changeLine(each)),
        ),
        ...overrides.map((override) => [yellow(override)]),
      ],
      4,
    );
    if (change === 'Added') return [[green('+ '), name, ' is new'], ...details];
    if (change === 'Removed') return [[red('- '), name, ' is deleted'], ...details];
    if (changes.length > 0) return [[yellow('~ '), name, ' rolls, because of'], ...details];
    return details.length > 0 ? [['  ', name, ' is overridden'], ...details] : [];
  });
}

/** What the pools' section does not tell already. */
function editLines({ edits = [] }: Plan): Line[] {
  return edits.flatMap(({ kind, name, change, fields }: Edit): Line[] => {
    if (change !== 'Changed') {
      if (kind === 'NodePool') return [];
      return [
        change === 'Added'
          ? [green('+ '), `${kind} ${name} is new`]
          : [red('- '), `${kind} ${name} is deleted`],
      ];
    }
    const unhashed = fields.filter(({ hashed }) => !hashed).map((each) => [each] as const);
    const lines = firstOf(unhashed, 'field', (shown) => shown.map(([each]) => changeLine(each)));
    return lines.length > 0 ? [[yellow('~ '), `${kind} ${name}`], ...indent(lines, 4)] : [];
  });
}

export function changeLine({ field, before, after }: FieldChange): Line {
  if (field === 'template.userData')
    return [cyan(field), ': changed ', dim('(not shown, as it may hold secrets)')];
  const show = (value: unknown): string => {
    if (value === undefined || (Array.isArray(value) && value.length === 0)) return '(none)';
    if (/^pool\.(taints|startupTaints)$/.test(field) && Array.isArray(value) && !value.includes(null))
      return (value as Taint[]).map((t) => `${t.key}${t.value ? `=${t.value}` : ''}:${t.effect}`).join(', ');
    return typeof value === 'string' && value !== '' ? value : JSON.stringify(value);
  };
  return [cyan(field), ': ', red(show(before)), ' → ', green(show(after))];
}

function waves({ pools, launch, remove }: Plan): Section[] {
  // The fields that roll a pool are listed already, and say more than each node's message.
  const rolling = new Set(pools.filter(({ changes }) => changes?.length).map(({ name }) => name));
  const going = remove
    .filter(({ blockedBy }) => !blockedBy?.length)
    .map((each) => (each.reason === 'Drifted' && rolling.has(each.pool) ? { ...each, message: '' } : each));
  const steps = [...launch, ...going];
  const byWave = groupBy(steps, ({ wave }) => String(wave)).sort(([a], [b]) => (a.wave ?? 0) - (b.wave ?? 0));
  const shown = byWave.length > longestList ? byWave.slice(0, 3) : byWave;
  const later = byWave.slice(shown.length).flat();
  const blocks = shown.map((wave) => section(`Wave ${wave[0].wave ?? 1}`, stepLines(wave)));
  blocks.push(section(`Waves ${later[0]?.wave ?? 1} to ${later.at(-1)?.wave ?? 1}`, stepLines(later)));
  return blocks.map((block) => ({ ...block, isWave: true }));
}

function stepLines(steps: readonly (Launch | Removal)[]): Line[] {
  const launches = groupBy(
    steps.filter((step) => 'instanceType' in step),
    (l) => [l.pool, l.instanceType, l.zone, l.capacityType, l.reason, l.anyway].join(' '),
  );
  const removals = groupBy(
    steps.filter((step) => 'node' in step),
    ({ pool, reason, foreign, anyway }) => [pool, reason, foreign, anyway].join(' '),
  );
  return [
    ...firstOf(launches, 'new node', (shown) => table(shown.map(launchRow))),
    ...firstOf(removals, 'departing node', (shown) => table(shown.map(removalRow))),
  ];
}

function launchRow(group: [Launch, ...Launch[]]): Line {
  const [{ pool, instanceType, zone, capacityType, price, reason }] = group;
  const pods = group.reduce((sum, { pods }) => sum + pods.length, 0);
  const purpose = pods > 0 ? `for ${count(pods, 'pod')}` : reason;
  return [
    green(`+ ${group.length} × ${instanceType}`),
    zone,
    capacityType,
    hourly(price),
    dim(`pool ${pool}, ${purpose}${anywayNote(group[0])}`),
  ];
}

function removalRow(group: [Removal, ...Removal[]]): Line {
  const [{ pool, reason, message, foreign }] = group;
  const nodes = some(group.map(({ node }) => node));
  if (foreign)
    return [
      yellow(`~ ${nodes}`),
      dim(`drained for pool ${pool}, and left to the owner${anywayNote(group[0])}`),
    ];
  const shared = group.every((other) => other.message === message) && message !== '';
  return [
    red(`- ${nodes}`),
    dim(`pool ${pool}, ${reason}${shared ? `: ${message}` : ''}${anywayNote(group[0])}`),
  ];
}

/** Lists are cut, and what the change causes must not be the part that is left out. */
const causedFirst = <T extends { anyway?: true }>(items: readonly T[]): T[] =>
  items.toSorted((a, b) => Number(a.anyway ?? false) - Number(b.anyway ?? false));

function blocked({ remove }: Plan): Section {
  const stuck = causedFirst(remove.filter(({ blockedBy }) => blockedBy?.length));
  const groups = groupBy(stuck, ({ reason, blockedBy, foreign, pool, anyway }) =>
    JSON.stringify([reason, blockedBy, foreign && pool, anyway]),
  );
  const lines = (group: [Removal, ...Removal[]]): Line[] => {
    const [{ reason, blockedBy = [], foreign, pool }] = group;
    const why = foreign ? `another owner's, to be drained for pool ${pool}` : reason;
    return [
      [red('! '), some(group.map(({ node }) => node)), dim(` (${why})${anywayNote(group[0])}`)],
      ...indent(blockerLines(blockedBy), 4),
    ];
  };
  return section(
    `Blocked: ${count(stuck.length, 'node')}`,
    firstOf(groups, 'node', (shown) => shown.flatMap(lines)),
  );
}

function unschedulable({ unschedulable: pods }: Plan): Section {
  const body = firstOf(
    groupBy(causedFirst(pods), ({ message, anyway }) => [message, anyway].join(' ')),
    'pod',
    (shown) =>
      shown.flatMap((group) => [
        [red('! '), some(group.map(({ pod }) => pod)), dim(anywayNote(group[0]))],
        ['    ', group[0].message],
      ]),
  );
  return section(`Unschedulable: ${count(pods.length, 'pod')}`, body);
}
