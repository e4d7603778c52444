// A replay's series, as the charts of the page.
import type { Replay, Sample } from '../../replay/types.js';
import { plain } from '../lines.js';
import { count } from '../words.js';
import type { Chart, Charts, Panel, Series } from './chart-types.js';
import { period } from './figures.js';

interface Side {
  /** Unset where there is only one side. */
  readonly title?: string;
  readonly colour: 'before' | 'after';
  readonly samples: readonly Sample[];
}

/** page/style.css has this many. More could not be told apart. */
const colours = 10;

const rounded = (value: number): number => Number(value.toFixed(4));
const sum = (values: readonly number[]): number => values.reduce((a, b) => a + b, 0);

export function chartsOf({ trace, before, after }: Replay): Charts {
  const start = Date.parse(trace.start) / 1000;
  const offsets = [...after.series.map(({ at }) => at), trace.seconds];
  const times = offsets.map((at) => start + at);
  const [first, second] = offsets;
  if (first === undefined || second === undefined) return { times, charts: [] };
  const interval = `interval of ${period(second - first)}`;
  const sides: Side[] = before
    ? [
        { title: 'Before', colour: 'before', samples: before.series },
        { title: 'After', colour: 'after', samples: after.series },
      ]
    : [{ colour: 'after', samples: after.series }];

  const both = (name: string, shape: Series['shape'], of: (sample: Sample) => number): Series[] =>
    sides.map(({ title, colour, samples }) => ({
      name: title ? `${name} ${title.toLowerCase()}` : name,
      colour,
      shape,
      values: samples.map((sample) => rounded(of(sample))),
    }));
  // These come in bursts, and in one panel those of one side would hide the other's.
  const apart = (name: string, of: (sample: Sample) => number): Panel[] =>
    sides.map(({ title, colour, samples }) => ({
      title,
      series: [{ name, colour, shape: 'area', values: samples.map(of) }],
    }));
  const charts: Chart[] = [
    {
      id: 'cost',
      title: 'Cost an hour',
      caption:
        'The lower bound prices the pods that ran on fractions of the allowed machines, so no real fleet costs less.',
      unit: 'dollars',
      summary: 'mean',
      panels: [
        {
          series: [
            ...both('Cost', 'line', ({ hourlyCost }) => hourlyCost),
            ...both('Lower bound', 'dashed', ({ hourlyLowerBound }) => hourlyLowerBound),
          ],
        },
      ],
    },
    {
      id: 'types',
      title: 'Nodes by instance type',
      caption: 'Booting and draining machines count too.',
      unit: 'count',
      summary: 'mean',
      panels: stacks(sides, 'other type', ({ nodesByType }) => nodesByType),
    },
    {
      id: 'pools',
      title: 'Nodes by pool',
      caption: 'The same machines, by the pool that launched them.',
      unit: 'count',
      summary: 'mean',
      panels: stacks(sides, 'other pool', ({ nodesByPool }) => nodesByPool),
    },
    {
      id: 'pending',
      title: 'Pending pods',
      caption: `The most that waited at once, in each ${interval}. The scale is logarithmic.`,
      // All pods wait at a trace's start, which would flatten the rest.
      isLogarithmic: true,
      unit: 'count',
      summary: 'peak',
      panels: apart('Pending pods', ({ pendingPods }) => pendingPods),
    },
    {
      id: 'evictions',
      title: 'Evictions',
      caption: `How many happened in each ${interval}.`,
      unit: 'count',
      summary: 'total',
      panels: apart('Evictions', ({ evictions }) => evictions),
    },
  ];
  return { times, charts };
}

/** A panel for each side. A name has the same colour in both, and the rarest names share one. */
function stacks(
  sides: readonly Side[],
  other: string,
  of: (sample: Sample) => Readonly<Record<string, number>>,
): Panel[] {
  // Maps, as a record would answer for a name such as `constructor` that it does not hold.
  const tables = sides.map(({ title, samples }) => ({
    title,
    rows: samples.map((sample) => new Map(Object.entries(of(sample)))),
  }));
  // By its share of a side, or a side with few large nodes would have no name of its own.
  const weights = new Map<string, number>();
  for (const { rows } of tables) {
    const all = sum(rows.map((row) => sum([...row.values()]))) || 1;
    for (const row of rows)
      for (const [name, nodes] of row) weights.set(name, (weights.get(name) ?? 0) + nodes / all);
  }
  const names = [...weights].sort(([a, x], [b, y]) => y - x || (a < b ? -1 : 1)).map(([name]) => name);

  return tables.map(({ title, rows }) => {
    const isUsed = (name: string): boolean => rows.some((row) => row.get(name));
    const layer = (name: string, colour: string, members: readonly string[]): Series[] =>
      members.length === 0
        ? []
        : [
            {
              name,
              colour,
              shape: 'stacked',
              values: rows.map((row) => rounded(sum(members.map((each) => row.get(each) ?? 0)))),
            },
          ];
    const rest = names.slice(colours).filter(isUsed);
    const named = names
      .slice(0, colours)
      .flatMap((name, index) => layer(plain([name]), `layer-${index}`, [name].filter(isUsed)));
    return { title, series: [...named, ...layer(count(rest.length, other), 'layer-rest', rest)] };
  });
}
