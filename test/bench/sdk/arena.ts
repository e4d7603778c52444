// A real etcd and API server, the objects to put in it, and the judge of whether an operator has done its work.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startControlPlane } from '../../../dist/operator/sandbox/control-plane.js';
import { installDefinitions } from '../../../dist/operator/sandbox/definitions.js';
import { ConfigMap, connect, Namespace } from '../../../dist/operator/sdk/index.js';
import { installPeers, launch } from './contestants.js';
import { Page } from './operators/page.js';

/** Text that differs for each seed, so that no cache can share it. */
export const textOf = (seed, length) =>
  createHash('shake256', { outputLength: length / 2 })
    .update(seed)
    .digest('hex');

export async function times(count, work) {
  let next = 0;
  const worker = async () => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: 16 }, worker));
}

/** Returns whether it came to hold in time. */
export async function eventually(holds, { every, within }) {
  const deadline = performance.now() + within;
  while (!(await holds())) {
    if (performance.now() > deadline) return false;
    await sleep(every);
  }
  return true;
}

const isReady = ({ metadata, status }) =>
  status.observedGeneration === metadata.generation &&
  status.conditions.some(({ type, status }) => type === 'Ready' && status === 'True');

class Arena {
  operators = [];

  constructor(plane, client) {
    this.plane = plane;
    this.client = client;
  }

  launch(contestant, namespace) {
    this.operators.push(launch(contestant, this.plane.kubeconfig, namespace));
    return this.operators.at(-1);
  }

  async addNamespace(name, pages) {
    await this.client.create(Namespace, { metadata: { name } });
    await times(pages, (n) => this.addPage(name, n));
  }

  addPage(namespace, n, seed = `first ${n}`) {
    const metadata = { name: pageName(n), namespace };
    return this.client.create(Page, { metadata, spec: { text: textOf(seed, 100) } });
  }

  editPage(namespace, n, seed) {
    const metadata = { name: pageName(n), namespace };
    return this.client.patch(Page, { metadata }, { spec: { text: textOf(seed, 100) } });
  }

  /** Waits for one Page, which costs the server next to nothing. */
  async ready(operator, n) {
    const holds = async () => isReady(await this.client.get(Page, pageName(n), operator.namespace));
    if (!(await operator.during(eventually(holds, { every: 50, within: 1_200_000 }))))
      throw new Error(`The operator on ${operator.name} left ${pageName(n)} undone for 20 minutes.`);
  }

  /** How many Pages lack their status, or a ConfigMap of their own with their text. */
  async undone(namespace) {
    const [pages, configMaps] = await Promise.all(
      [Page, ConfigMap].map((kind) => this.client.list(kind, { namespace })),
    );
    const texts = new Map(configMaps.map((it) => [it.metadata.ownerReferences?.[0].uid, it.data.text]));
    return pages.filter((page) => !isReady(page) || texts.get(page.metadata.uid) !== page.spec.text).length;
  }

  /** The CPU time of etcd and the API server so far, in whole seconds. */
  serverCpu() {
    const lines = execFileSync('ps', ['-o', 'time=', '-p', this.plane.pids.join(',')], { encoding: 'utf8' });
    const seconds = (time) => time.split(':').reduce((sum, part) => 60 * sum + Number(part), 0);
    return lines.match(/\S+/g).reduce((sum, time) => sum + seconds(time), 0);
  }
}

/** Padded, so that a listing, and every contestant's queue, has them in order. */
export const pageName = (n) => `page-${String(n).padStart(6, '0')}`;

export async function inArena(work) {
  installPeers();
  const dir = mkdtempSync(join(tmpdir(), 'poolwright-bench-'));
  let plane, arena;
  try {
    plane = await startControlPlane({ dir, scheduler: false, controllerManager: false });
    arena = new Arena(plane, await connect({ kubeconfig: plane.kubeconfig, fieldManager: 'bench' }));
    await installDefinitions(arena.client, [Page]);
    return await work(arena);
  } finally {
    await Promise.all(arena?.operators.map((operator) => operator.stop()) ?? []);
    arena?.client.close();
    await plane?.stop();
    rmSync(dir, { recursive: true, force: true });
  }
}
