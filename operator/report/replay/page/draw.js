// Draws the page's charts, in the browser. They share one pointer and one range of time.
// Names reach the document only through textContent.
/** @import { Chart, Charts, Panel, Series } from '../chart-types.js' */

/** @type {Charts} */
const { times, charts } = JSON.parse(document.getElementById('data')?.textContent ?? '');
const wholeTrace = { min: times[0] ?? 0, max: times.at(-1) ?? 0 };
const intervals = times.slice(1).map((to, index) => ({ index, from: times[index] ?? to, to }));

const [minute, hour, day] = [60, 3600, 86_400];
/** Each is whole days or divides one, so ticks fall on round times of UTC in any time zone. */
const timeSteps = [
  ...[1, 2, 5, 10, 15, 30].flatMap((step) => [step, step * minute]),
  ...[1, 2, 3, 6, 12].map((step) => step * hour),
  ...[1, 2, 4, 7, 14, 28, 91, 364].map((step) => step * day),
].sort((a, b) => a - b);
const powers = [1, 10, 100, 1e3, 1e4, 1e5, 1e6];
const wholeSteps = powers.flatMap((power) => [power, 2 * power, 5 * power]);

/** @type {{ plot: uPlot, describe: () => void }[]} */
const drawn = [];
let view = wholeTrace;

/** @param {number} seconds */
const dateOf = (seconds) =>
  new Date(1000 * seconds).toLocaleDateString('en-US', { timeZone: 'UTC', month: 'short', day: 'numeric' });

/** @param {number} seconds */
const clockOf = (seconds) => new Date(1000 * seconds).toISOString().slice(11, seconds % minute ? 19 : 16);

/** @param {number} value @param {Chart['unit']} unit */
function written(value, unit) {
  if (unit === 'count' && value > 0 && value < 0.005) return '<0.01';
  return unit === 'dollars'
    ? value.toLocaleString('en-US', {
        style: 'currency',
        currency: 'USD',
        maximumFractionDigits: value < 1 ? 3 : 2,
      })
    : value.toLocaleString('en-US', { maximumFractionDigits: value < 1 ? 2 : 1 });
}

/** Asked at each draw, so that a change between light and dark takes effect. @param {string} name */
const colourOf = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** @param {Element} parent @param {string} tag */
function append(parent, tag, className = '', text = '') {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

/** The top edge of each series. A last point holds the last interval's value until the trace ends. @param {Panel} panel */
function edgesOf({ series }) {
  /** @type {number[]} */
  let below = [];
  return series.map(({ shape, values }) => {
    const edge = [...values, values.at(-1) ?? 0].map((value, index) => value + (below[index] ?? 0));
    if (shape === 'stacked') below = edge;
    return edge;
  });
}

/** @param {Series} series @returns {uPlot.Series} */
function styleOf({ colour, shape }) {
  const stroke = () => colourOf(colour);
  const styles = {
    line: { stroke, width: 2 },
    dashed: { stroke, width: 1.25, dash: [4 * devicePixelRatio, 3 * devicePixelRatio] },
    area: { stroke, width: 1, fill: () => `${colourOf(colour)}55` },
    stacked: { width: 0, fill: stroke },
  };
  return { ...styles[shape], paths: uPlot.paths.stepped?.({ align: 1 }), points: { show: false } };
}

/** @param {Chart} chart @returns {uPlot.Axis[]} */
function axesOf({ unit, isLogarithmic }) {
  const common = {
    stroke: () => colourOf('muted'),
    font: `12px ${getComputedStyle(document.body).fontFamily}`,
    grid: { stroke: () => colourOf('grid'), width: 1 },
    ticks: { show: false },
  };
  return [
    {
      ...common,
      size: 28,
      space: 64,
      incrs: timeSteps,
      values: (_, ticks) => ticks.map((tick) => (tick % day ? clockOf(tick) : dateOf(tick))),
    },
    {
      ...common,
      size: 54,
      space: 36,
      ...(unit === 'count' && { incrs: wholeSteps }),
      ...(isLogarithmic && {
        splits: (_plot, _axis, _min, max) => [0, ...powers].filter((tick) => tick <= max),
        filter: (_, ticks) => ticks,
      }),
      values: (_, ticks) =>
        ticks.map((tick) =>
          unit === 'dollars' && ticks.every(Number.isInteger)
            ? `$${written(tick, 'count')}`
            : written(tick, unit),
        ),
    },
  ];
}

const inView = () => intervals.filter(({ from, to }) => to > view.min && from < view.max);

/** @param {Series} series @param {Chart['summary']} summary */
function summarised({ values }, summary) {
  const shown = inView().map(({ index, from, to }) => ({ value: values[index] ?? 0, length: to - from }));
  if (summary === 'peak') return Math.max(0, ...shown.map(({ value }) => value));
  if (summary === 'total') return shown.reduce((sum, { value }) => sum + value, 0);
  const seconds = shown.reduce((sum, { length }) => sum + length, 0);
  return shown.reduce((sum, { value, length }) => sum + (value * length) / seconds, 0);
}

/**
 * Returns a function that shows the values of one interval, or with none, those of all that are in view.
 * @param {Element} parent @param {Chart} chart @param {Panel} panel
 */
function addLegend(parent, { unit, summary }, { series }) {
  const legend = append(parent, 'div', 'legend');
  const when = append(legend, 'p', 'when');
  const list = append(legend, 'ul');
  const entries = series.map((each) => {
    const item = append(list, 'li');
    append(item, 'i', each.shape).style.color = `var(--${each.colour})`;
    append(item, 'span', '', each.name).title = each.name;
    return { each, figure: append(item, 'b') };
  });
  return (/** @type {(typeof intervals)[number] | undefined} */ interval) => {
    when.textContent = interval
      ? `${dateOf(interval.from)}, ${clockOf(interval.from)} to ${clockOf(interval.to)} UTC`
      : `The ${summary} over ${view === wholeTrace ? 'the whole trace' : 'the time in view'}`;
    for (const { each, figure } of entries)
      figure.textContent = written(
        interval ? (each.values[interval.index] ?? 0) : summarised(each, summary),
        unit,
      );
  };
}

/** @param {typeof view} range */
function zoomTo(range) {
  view = range;
  for (const button of document.querySelectorAll('button')) button.hidden = view === wholeTrace;
  for (const { plot, describe } of drawn) {
    plot.setScale('x', view);
    describe();
  }
}

/** @param {uPlot} plot */
function zoomToSelection(plot) {
  const { left, width } = plot.select;
  const [min, max] = [plot.posToVal(left, 'x'), plot.posToVal(left + width, 'x')];
  plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  if (width > 0 && max - min >= 1) zoomTo({ min, max });
}

/** @param {Element} parent @param {Chart} chart @param {Panel} panel @param {() => number} highest */
function addPanel(parent, chart, panel, highest) {
  const box = append(parent, 'div', 'panel');
  if (panel.title) append(box, 'h3', '', panel.title);
  const frame = append(box, 'div', 'plot');
  frame.role = 'img';
  frame.ariaLabel = [chart.title, panel.title].filter(Boolean).join(', ');
  const show = addLegend(box, chart, panel);
  const describe = () => {
    const { left = -1 } = plot.cursor;
    const time = plot.posToVal(left, 'x');
    show(left < 0 ? undefined : intervals.findLast(({ from }) => from <= time));
  };
  // A stack is painted from its top layer down, each over the one before.
  const layers = edgesOf(panel).flatMap((edge, index) =>
    panel.series[index] ? { edge, series: panel.series[index] } : [],
  );
  if (panel.series.some(({ shape }) => shape === 'stacked')) layers.reverse();
  const size = () => ({ width: frame.clientWidth, height: frame.clientHeight });
  const plot = new uPlot(
    {
      ...size(),
      padding: [10, 18, 0, 0],
      legend: { show: false },
      scales: {
        x: { time: false, range: () => [view.min, view.max] },
        // uPlot's scale 4 is the inverse hyperbolic sine, a logarithm that has a place for 0.
        y: { distr: chart.isLogarithmic ? 4 : 1, range: () => [0, 1.05 * highest() || 1] },
      },
      axes: axesOf(chart),
      series: [{}, ...layers.map(({ series }) => styleOf(series))],
      cursor: {
        y: false,
        points: { show: false },
        drag: { setScale: false, dist: 5 },
        sync: { key: 'time', filters: { pub: (type) => type === 'mousemove' } },
        bind: { dblclick: () => () => (zoomTo(wholeTrace), null) },
      },
      hooks: { setCursor: [describe], setSelect: [zoomToSelection] },
    },
    [[...times], ...layers.map(({ edge }) => edge)],
    frame,
  );
  new ResizeObserver(() => plot.setSize(size())).observe(frame);
  drawn.push({ plot, describe });
  describe();
}

for (const chart of charts) {
  const figure = document.getElementById(chart.id);
  if (!figure) continue;
  const edges = chart.panels.flatMap(edgesOf);
  const highest = () =>
    Math.max(0, ...inView().map(({ index }) => Math.max(0, ...edges.map((edge) => edge[index] ?? 0))));
  const panels = append(figure, 'div', 'panels');
  for (const panel of chart.panels) addPanel(panels, chart, panel, highest);
  figure.querySelector('button')?.addEventListener('click', () => zoomTo(wholeTrace));
}
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => {
  for (const { plot } of drawn) plot.redraw();
});
