// The nodes that come and go in a plan, as its lines.
import { labels } from '../../crds/names.js';
import type { Launch, Plan, Removal } from '../planner/types.js';
import { dim, green, red, table, yellow, type Line } from './lines.js';
import { firstOf, longestList, type Section } from './sections.js';
import { lasting } from './summary.js';
import { count, groupBy, hourly, some } from './words.js';

/** The fields that roll a pool are listed already, and say more than each node's message. */
function goingIn({ pools, remove }: Pick<Plan, 'pools' | 'remove'>): Removal[] {
  const rolling = new Set(pools.filter(({ changes }) => changes?.length).map(({ name }) => name));
  return remove
    .filter(({ blockedBy }) => !blockedBy?.length)
    .map((each) => (each.reason === 'Drifted' && rolling.has(each.pool) ? { ...each, message: '' } : each));
}

/** Which kinds of node are there in the end that are not now, and the other way round. */
export function nodeLines(plan: Plan): Line[] {
  const { launch, remove } = lasting(plan);
  const kindOf = (it: Launch): string => `${it.capacityType} ${it.labels[labels.arch] ?? 'amd64'}`;
  const distinct = (texts: string[]): string => some([...new Set(texts)].sort());
  const coming = groupBy(launch, (it) => `${it.pool} ${kindOf(it)}`).map((group): Line => [
    green(`+ ${count(group.length, `${kindOf(group[0])} node`)} in pool ${group[0].pool}`),
    dim(`: ${distinct(group.map((it) => it.instanceType))}; in ${distinct(group.map((it) => it.zone))}`),
  ]);
  const going = groupBy(goingIn({ ...plan, remove }), (it) => [it.pool, it.reason, it.foreign].join(' '));
  return [
    ...coming,
    ...going.map((group): Line => {
      const [{ pool, reason, foreign }] = group;
      const nodes = count(group.length, 'node');
      return foreign
        ? [yellow(`~ ${nodes} of another owner`), dim(`, drained for pool ${pool}`)]
        : [red(`- ${nodes} of pool ${pool}`), dim(`, ${reason}${sharedMessage(group)}`)];
    }),
  ];
}

const sharedMessage = ([{ message }, ...others]: [Removal, ...Removal[]]): string =>
  message !== '' && others.every((other) => other.message === message) ? `: ${message}` : '';

export function waveSections(plan: Plan): Section[] {
  const steps = [...plan.launch, ...goingIn(plan)];
  const byWave = groupBy(steps, ({ wave }) => String(wave)).sort(([a], [b]) => (a.wave ?? 0) - (b.wave ?? 0));
  const shown = byWave.length > longestList ? byWave.slice(0, 3) : byWave;
  const later = byWave.slice(shown.length).flat();
  return [
    ...shown.map((wave) => ({ title: `Wave ${wave[0].wave ?? 1}`, lines: stepLines(wave) })),
    { title: `Waves ${later[0]?.wave ?? 1} to ${later.at(-1)?.wave ?? 1}`, lines: stepLines(later) },
  ];
}

function stepLines(steps: readonly (Launch | Removal)[]): Line[] {
  const launches = groupBy(
    steps.filter((step) => 'instanceType' in step),
    (l) => [l.pool, l.instanceType, l.zone, l.capacityType, l.reason].join(' '),
  );
  const removals = groupBy(
    steps.filter((step) => 'node' in step),
    ({ pool, reason, foreign }) => [pool, reason, foreign].join(' '),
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
    dim(`pool ${pool}, ${purpose}`),
  ];
}

function removalRow(group: [Removal, ...Removal[]]): Line {
  const [{ pool, reason, foreign }] = group;
  const nodes = some(group.map(({ node }) => node));
  if (foreign) return [yellow(`~ ${nodes}`), dim(`drained for pool ${pool}, and left to the owner`)];
  return [red(`- ${nodes}`), dim(`pool ${pool}, ${reason}${sharedMessage(group)}`)];
}
