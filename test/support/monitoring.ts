// The queries of the shipped alerts and dashboard, and what they need an operator to export.
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';

export const alertsFile = 'deploy/monitoring/alerts.yaml';
export const alerts = parse(readFileSync(alertsFile, 'utf8')).groups.flatMap(({ rules }) => rules);
const dashboard = JSON.parse(readFileSync('deploy/monitoring/dashboard.json', 'utf8'));

/** As PromQL. `text` is the legend or the annotations, which may name labels. */
export const queries: { expr: string; text: string }[] = [
  ...alerts.map(({ expr, annotations }) => ({ expr, text: Object.values(annotations).join(' ') })),
  ...dashboard.panels.flatMap(({ targets }) =>
    targets.map(({ expr, legendFormat = '' }) => ({
      expr: expr.replaceAll('$__rate_interval', '5m'),
      text: legendFormat,
    })),
  ),
  ...dashboard.templating.list
    .filter(({ type }) => type === 'query')
    .map(({ query }) => ({
      expr: query.replace(/^label_values\((.*), (\w+)\)$/, 'count by ($2) ($1)'),
      text: '',
    })),
];

const captures = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map(([, it]) => it);
const grouping = /\b(?:by|on) \(([^)]*)\)/g;

/** The metrics that a query reads, and the labels that it expects, less the two that Prometheus adds. */
export function needsOf({ expr, text }: (typeof queries)[number]) {
  const bare = expr.replace(/"[^"]*"/g, '""');
  const words = captures(
    bare.replace(grouping, '').replace(/\{.*?\}|\[.*?\]/g, ' '),
    /\b([a-z]\w*)\b(?! *\()/gi,
  );
  const labels = [
    ...captures(bare, grouping).flatMap((list) => list.split(', ')),
    ...captures(bare, /(\w+)(?:=~?|!=|!~)""/g),
    ...captures(text, /\{\{ ?(?:\$labels\.)?(\w+) ?\}\}/g),
  ];
  const aggregation = /^(and|or|unless|sum|min|max|count)$/;
  return {
    metrics: [...new Set(words)].filter((word) => !aggregation.test(word)),
    labels: [...new Set(labels)].filter((label) => label !== 'job' && label !== 'instance'),
  };
}

export function samplesOf(page: string) {
  return [...page.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name, labels = '', value]) => ({
    name,
    labels: Object.fromEntries([...labels.matchAll(/(\w+)="((?:\\.|[^"])*)"/g)].map(([, ...pair]) => pair)),
    value: Number(value),
  }));
}

/** The value of the first sample with these labels. */
export const valueOf = (page: string, name: string, labels = {}) =>
  samplesOf(page).find(
    (sample) =>
      sample.name === name && Object.entries(labels).every(([key, value]) => sample.labels[key] === value),
  )?.value;
