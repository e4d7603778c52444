// The page's text and tables, and the places where its script draws.
import type { Replay } from '../../replay/types.js';
import { count, groupBy, some } from '../words.js';
import type { Chart } from './chart-types.js';
import { percent } from './figures.js';
import { html, type Markup } from './markup.js';
import { alerts, assumptions, headline, traceSentence } from './sentences.js';
import { totals, type Figure, type Total } from './totals.js';
import {
  cell,
  disturbedWorkloads,
  killedColumn,
  killedJobs,
  sideNotes,
  undoneWork,
  type UndoneList,
  workloadColumns,
  type Column,
  type Disturbed,
} from './workloads.js';

/** How many entries of a list are in view, and how many there are once it is unfolded. */
const lengths = { open: 10, most: 200 };

export function pageBody(replay: Replay, charts: readonly Chart[]): Markup {
  return html`<main>
    <header>
      <p class="product"><b>poolwright</b> replay</p>
      <h1>${headline(replay)}</h1>
      <p class="note">
        ${traceSentence(replay)}
        ${replay.warnings.length > 0 && html`<a href="#warnings">See ${count(replay.warnings.length, 'warning')}.</a>`}
      </p>
    </header>
    ${alertBox(replay)} ${tiles(replay)} ${charts.length > 0 && chartSection(charts)}
    ${workloadSection(replay)}
    <div class="pair">
      ${totalSection(replay)}
      <section class="card" id="assumptions">
        <h2>Assumptions</h2>
        <ul>
          ${assumptions(replay).map((sentence) => html`<li>${sentence}</li>`)}
        </ul>
        ${warningList(replay)}
      </section>
    </div>
  </main>`;
}

/** The first entries, with the next ones folded away, and a count of those that are left out. */
function folded<T>(items: readonly T[], show: (shown: readonly T[]) => Markup, open = lengths.open): Markup {
  const next = items.slice(open, lengths.most);
  const rest = items.length - lengths.most;
  return html`${items.length > 0 && show(items.slice(0, open))}
  ${
    next.length > 0 &&
    html`<details>
      <summary>${next.length} more</summary>
      ${show(next)}
      ${rest > 0 && html`<p class="note">… and ${count(rest, 'other')}; the JSON lists all.</p>`}
    </details>`
  }`;
}

function namedList(entries: readonly { names: string; note?: string; message?: string }[]): Markup {
  return folded(
    entries,
    (shown) =>
      html`<ul class="named">
        ${shown.map(
          ({ names, note, message }) =>
            html`<li>
              <code>${names}</code> <span class="note">${note}</span>${message && html`<p>${message}</p>`}
            </li>`,
        )}
      </ul>`,
    3,
  );
}

function alertBox(replay: Replay): Markup[] {
  const undone = (list: UndoneList) =>
    groupBy(undoneWork(replay, list), ({ when, message }) => `${when} ${message}`).map((group) => ({
      names: some(group.map(({ workload }) => workload)),
      note: replay.before && sideNotes[group[0].when],
      message: group[0].message,
    }));
  const lists = {
    unschedulable: undone('unschedulable'),
    lost: undone('lost'),
    jobsKilled: killedJobs(replay).map((each) => ({
      names: each.workload,
      note: `${cell(each, killedColumn)} killed`,
    })),
  };
  return alerts(replay).map(
    ({ about, fact, meaning }) =>
      html`<section class="alert" id="${about}">
        <p><b>${fact}</b> ${meaning}</p>
        ${namedList(lists[about])}
      </section>`,
  );
}

function warningList({ warnings }: Replay): Markup | false {
  const entries = groupBy(warnings, ({ reason, message }) => `${reason} ${message}`).map((group) => ({
    names: some(group.map(({ object }) => object)),
    note: group[0].reason,
    message: group[0].message,
  }));
  return (
    entries.length > 0 &&
    html`<h2 id="warnings">Warnings</h2>
      ${namedList(entries)}`
  );
}

const changeOf = ({ change, verdict }: Total): Markup =>
  html`<span class="change ${verdict}">${change.replace('-', '−')}</span>`;

/** SVG, since the page's policy allows no style attribute. */
const bar = (side: 'before' | 'after', value: number, most: number): Markup =>
  html`<svg class="bar ${side}" aria-hidden="true">
    <rect height="100%" rx="2" width="${(most > 0 ? (100 * value) / most : 0).toFixed(1)}%" />
  </svg>`;

function tiles(replay: Replay): Markup {
  const { cost, lowerBound } = replay.after;
  const tile = (total: Total): Markup => {
    const { key, label, meaning, before, after } = total;
    const row = (title: string, side: 'before' | 'after', { value, text }: Figure): Markup =>
      html`<span>${title}</span>${bar(side, value, Math.max(before?.value ?? 0, after.value))}<span
          >${text}</span
        >`;
    const note =
      key === 'cost' && cost > lowerBound && lowerBound > 0
        ? `${percent(cost / lowerBound - 1)} above the lower bound`
        : meaning;
    return html`<div class="card tile">
      <h2>${label}</h2>
      <p class="figure">${after.text} ${changeOf(total)}</p>
      ${before ? html`<div class="sides">${row('Before', 'before', before)}${row('After', 'after', after)}</div>` : html`<p class="note">${note}</p>`}
    </div>`;
  };
  const chief = ['cost', 'evictions', 'pendingPodSeconds', 'launches'];
  const all = totals(replay);
  return html`<section class="tiles">
    ${chief.flatMap((key) => all.filter((total) => total.key === key).map(tile))}
  </section>`;
}

function chartSection(charts: readonly Chart[]): Markup {
  return html`<section class="charts">
    <noscript><p class="note">The charts need JavaScript.</p></noscript>
    ${charts.map(
      ({ id, title, caption }) =>
        html`<figure class="card" id="${id}">
          <figcaption>
            <h2>${title}</h2>
            <p class="note">${caption}</p>
            <button type="button" hidden>Zoom out</button>
          </figcaption>
        </figure>`,
    )}
    <p class="note hint">
      Times are in UTC. Point at a chart for its values, and drag across it to zoom all charts.
    </p>
  </section>`;
}

function workloadSection(replay: Replay): Markup {
  const workloads = disturbedWorkloads(replay);
  const [first] = workloads;
  const most = Math.max(first?.before?.evictions ?? 0, first?.after.evictions ?? 0);
  const figure = (each: Disturbed, { key, label, write }: Column): Markup => {
    const [was, is] = [(each.before ?? each.after)[key], each.after[key]];
    return html`<td data-label="${label}">
      ${
        write(was) === write(is)
          ? html`<span class="${is === 0 && 'note'}">${write(is)}</span>`
          : html`<span class="note">${write(was)} →</span>
              <span class="${is > was ? 'worse' : 'better'}">${write(is)}</span>`
      }
    </td>`;
  };
  const row = (each: Disturbed): Markup =>
    html`<tr>
      <th scope="row"><code>${each.workload}</code></th>
      <td class="bars">
        ${each.before && bar('before', each.before.evictions, most)}${bar('after', each.after.evictions, most)}
      </td>
      ${workloadColumns.map((column) => figure(each, column))}
    </tr>`;
  const table = (shown: readonly Disturbed[]): Markup =>
    html`<table>
      <thead>
        <tr>
          <th>Workload</th>
          <td class="bars"></td>
          ${workloadColumns.map(({ label }) => html`<th>${label}</th>`)}
        </tr>
      </thead>
      <tbody>
        ${shown.map(row)}
      </tbody>
    </table>`;
  const caption = first
    ? `${count(workloads.length, 'workload')} had pods that were evicted or waited.${replay.before ? ' An arrow leads from before the change to after it.' : ''}`
    : 'No pod was evicted, and none waited.';
  return html`<section class="card" id="workloads">
    <h2>Disturbed most</h2>
    <p class="note">${caption}</p>
    ${folded(workloads, table)}
  </section>`;
}

function totalSection(replay: Replay): Markup {
  const head = replay.before ? ['Before', 'After', 'Change'] : ['Total'];
  const row = (total: Total): Markup =>
    html`<tr>
      <th scope="row">${total.label}<small class="note">${total.meaning}</small></th>
      ${total.before && html`<td>${total.before.text}</td>`}
      <td>${total.after.text}</td>
      ${total.before && html`<td>${changeOf(total)}</td>`}
    </tr>`;
  return html`<section class="card" id="totals">
    <h2>Totals</h2>
    <table>
      <thead>
        <tr>
          <th>Measure</th>
          ${head.map((title) => html`<th>${title}</th>`)}
        </tr>
      </thead>
      <tbody>
        ${totals(replay).map(row)}
      </tbody>
    </table>
  </section>`;
}
