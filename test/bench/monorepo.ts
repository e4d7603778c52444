// A first sync of 20 pools, alone and beside 50,000 other files: from the ref to checked manifests, over HTTPS.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createGitCache } from '../../dist/gitops/index.js';
import { parseManifests } from '../../dist/gitops/load/index.js';
import { poolYaml, templateYaml } from '../support/damage.js';
import { serveHttps } from '../support/git-servers.js';
import { createRepo } from '../support/git.js';
import { printTable, verdict } from './measure.js';

/** Packed, as on a forge. The other files have 2 KiB each, and lie 50 to a folder. */
function repoWith(others) {
  const repo = createRepo();
  const files = [
    ['infra/pools/template.yaml', templateYaml('default')],
    ...Array.from({ length: 20 }, (_, n) => [`infra/pools/pool-${n}.yaml`, poolYaml(`pool-${n}`)]),
    ...Array.from({ length: others }, (_, n) => [
      `apps/app-${n % 100}/part-${Math.floor(n / 100) % 10}/file-${n}.txt`,
      createHash('shake256', { outputLength: 1024 }).update(String(n)).digest('hex'),
    ]),
  ];
  const entries = files.map(([path, text]) => `M 644 inline ${path}\ndata ${text.length}\n${text}\n`);
  const input = `commit refs/heads/main\ncommitter Test <test@example.com> 0 +0000\ndata 0\n${entries.join('')}`;
  execFileSync('git', ['fast-import', '--quiet'], { cwd: repo.dir, input });
  repo.git('repack', '-adq');
  return repo;
}

async function firstSync(https) {
  const cacheDir = mkdtempSync(join(tmpdir(), 'poolwright-bench-'));
  const credentials = { name: 'git', data: { 'ca.crt': https.ca } };
  const remote = { key: 'a', url: https.url, ref: { branch: 'main' }, credentials };
  const { signal } = new AbortController();
  const git = createGitCache({ cacheDir });
  let bytes = 0;
  https.send = (body, response) => void ((bytes += body.length), response.end(body));
  const start = performance.now();
  const { pools } = parseManifests(
    await git.read(remote, await git.resolve(remote, signal), 'infra/pools', signal),
  );
  const time = performance.now() - start;
  rmSync(cacheDir, { recursive: true });
  if (pools.length !== 20) throw new Error(`It read ${pools.length} pools.`);
  return { time, bytes };
}

export async function monorepo() {
  const [alone, large] = [repoWith(0), repoWith(50_000)];
  const rows = [];
  for (const [name, repo, hasFilters] of [
    ['beside 50,000 files, from a server with no filters', large, false],
    ['beside 50,000 files', large, true],
    ['alone', alone, true],
  ]) {
    if (hasFilters) repo.allowFilters();
    const https = await serveHttps(repo);
    const runs = [];
    for (let run = 0; run < (hasFilters ? 7 : 1); run++) runs.push(await firstSync(https));
    https.stop();
    rows.unshift({ name, hasFilters, ...runs.sort((a, b) => a.time - b.time)[runs.length >> 1] });
  }
  for (const repo of [alone, large]) repo.remove();
  printTable(
    'A first sync of 20 pools',
    rows.map(({ name, hasFilters, time, bytes }, index) => ({
      'the pools': name,
      'median, ms': Math.round(time),
      'sent, KiB': Math.round(bytes / 1024),
      ratio: (time / rows[0].time).toFixed(2),
      target: index > 0 && hasFilters ? `3 ${verdict(time <= 3 * rows[0].time)}` : '',
    })),
  );
}
