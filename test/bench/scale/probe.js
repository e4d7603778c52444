// Loaded into each thread of the operator, to tell the benchmark what its metrics do not.
import { subscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import { getHeapStatistics } from 'node:v8';
import { BroadcastChannel, isMainThread } from 'node:worker_threads';
import { peakMemory } from '../peak-memory.js';

const threads = new BroadcastChannel('probe');
threads.unref();

function liveHeap() {
  globalThis.gc();
  return getHeapStatistics().used_heap_size;
}

function purposeOf(path) {
  if (/\/localmachines|\/configmaps\/local-cloud/.test(path)) return 'cloud';
  if (path.includes('watch=true')) return 'watch';
  return path.includes('/leases') ? 'lease' : 'work';
}

if (isMainThread) {
  const requests = { cloud: 0, watch: 0, lease: 0, work: 0 };
  subscribe('http.client.request.start', ({ request }) => requests[purposeOf(request.path)]++);

  const answers = {
    usage() {
      const { user, system } = process.cpuUsage();
      return { cpu: (user + system) / 1000, rss: process.memoryUsage.rss(), peak: peakMemory(), requests };
    },
    async heaps() {
      threads.postMessage('collect');
      const [{ data }] = await once(threads, 'message');
      return { main: liveHeap(), planning: data };
    },
  };
  process.on('message', async (question) => process.send(await answers[question]()));
  process.on('disconnect', () => process.kill(process.pid));
  process.channel.unref();
} else {
  threads.onmessage = () => threads.postMessage(liveHeap());
}
