// What every contestant tells the benchmark. It loads nothing that would count against one.
import { subscribe } from 'node:diagnostics_channel';
import { peakMemory } from '../../peak-memory.js';

export const [namespace] = process.argv.slice(2);

let requests = 0;
for (const channel of ['http.client.request.start', 'undici:request:create'])
  subscribe(channel, () => requests++);

/** By uid, the last that the library said of each Page: its generation, or `deleted`. */
const heard = {};
export const heardOf = ({ metadata }, isDeleted = false) =>
  (heard[metadata.uid] = isDeleted ? 'deleted' : metadata.generation);

export function answerWith(countConfigMaps) {
  process.on('message', () => {
    const { user, system } = process.cpuUsage();
    const [cpu, peak] = [(user + system) / 1000, peakMemory()];
    globalThis.gc();
    const heap = process.memoryUsage().heapUsed;
    process.send({ cpu, peak, heap, requests, heard, configMaps: countConfigMaps() });
  });
}

process.on('disconnect', () => process.exit());
