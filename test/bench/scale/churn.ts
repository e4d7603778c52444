// Keeps pods and nodes coming and going, and follows the operator's memory meanwhile.
import { setTimeout as sleep } from 'node:timers/promises';
import { mean, mebibytes, printTable, verdict } from '../measure.js';

const beatMs = 5000;
const beatsPerBatch = 6;
const beatsPerRoll = 48;
const batchesAlive = 2;
const parts = 5;
/** Memory is flat if the last part of the run is within this of the second. The first warms the process up. */
const tolerance = 1.1;

/** A batch starts every 30 s and runs for a minute, and another pool starts to roll every four. */
async function stir(fleet, beat) {
  if (beat % beatsPerRoll === 0) await fleet.roll(beat / beatsPerRoll);
  if (beat % beatsPerBatch !== 0) return;
  const batch = beat / beatsPerBatch;
  await fleet.addBatch(batch);
  if (batch >= batchesAlive) await fleet.removeBatch(batch - batchesAlive);
}

/** Garbage is collected by force only between the parts, so that RSS has time to reach its own level. */
export async function churn(fleet, operator, minutes) {
  const beatsPerPart = Math.ceil((minutes * 60_000) / beatMs / parts);
  const start = performance.now();
  const samples = [];
  for (let beat = 0; samples.length < parts;) {
    const sizes = [];
    while (sizes.length < beatsPerPart) {
      await stir(fleet, beat++);
      await operator.during(sleep(Math.max(0, start + beat * beatMs - performance.now())));
      sizes.push((await operator.ask('usage')).rss);
    }
    const minute = (performance.now() - start) / 60_000;
    const bytes = { rss: mean(sizes), most: Math.max(...sizes), ...(await operator.ask('heaps')) };
    samples.push({ minute, ...bytes });
    // At once, so that a run which ends early still leaves its figures.
    const figures = Object.entries(bytes).map(([name, size]) => `${name} ${mebibytes(size)} MiB`);
    console.error(`Churn, minute ${minute.toFixed(1)}: ${figures.join(', ')}`);
  }
  return samples;
}

export function printMemory(samples) {
  const heap = (bytes) => (bytes / 2 ** 20).toFixed(1);
  const growth = (read) => {
    const ratio = read(samples.at(-1)) / read(samples[1]);
    return `${ratio.toFixed(2)}, ${tolerance} ${verdict(ratio <= tolerance)}`;
  };
  const row = (...cells) => {
    const titles = ['to minute', 'mean RSS', 'highest RSS', 'live heap, main', 'live heap, planning'];
    return Object.fromEntries(titles.map((title, at) => [title, cells[at]]));
  };
  printTable('Memory through the churn, in MiB', [
    ...samples.map(({ minute, rss, most, main, planning }) =>
      row(minute.toFixed(1), mebibytes(rss), mebibytes(most), heap(main), heap(planning)),
    ),
    row('last over second', ...['rss', 'most', 'main', 'planning'].map((key) => growth((it) => it[key]))),
  ]);
}
