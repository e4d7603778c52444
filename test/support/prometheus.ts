// A real Prometheus on loopback, which scrapes one page that the test writes.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from '../../operator/sandbox/ports.js';
import { eventually } from './control-plane.js';
import { findPrograms } from './programs.js';

/** For the enclosing `describe`. `page` gives the metrics of each scrape. */
export function usePrometheus(page: () => string | Promise<string>) {
  const exporter = createServer((_, response) =>
    Promise.resolve(page()).then(
      (text) => response.end(text),
      () => response.writeHead(500).end(),
    ),
  );
  const prometheus = { url: new URL('http://127.0.0.1/prefix/') };
  let dir, child;
  before(async function () {
    this.timeout(15 * 60_000); // The first run on a machine installs it.
    const programs = await findPrograms(['prometheus']);
    await once(exporter.listen(0, '127.0.0.1'), 'listening');
    dir = mkdtempSync(join(tmpdir(), 'poolwright-prometheus-'));
    const targets = [`127.0.0.1:${exporter.address().port}`];
    const config = {
      global: { scrape_interval: '500ms' },
      scrape_configs: [{ job_name: 'test', static_configs: [{ targets }] }],
    };
    writeFileSync(join(dir, 'config.json'), JSON.stringify(config));
    prometheus.url.port = String(await freePort());
    const flags = {
      'config.file': join(dir, 'config.json'),
      'storage.tsdb.path': join(dir, 'data'),
      'web.listen-address': prometheus.url.host,
      'web.external-url': prometheus.url.href,
    };
    child = spawn(
      programs.prometheus,
      Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
      { stdio: 'ignore' },
    );
    await eventually(async () => (await fetch(new URL('-/ready', prometheus.url))).ok, { timeout: 120_000 });
  });
  after(async () => {
    if (child?.kill()) await once(child, 'exit');
    exporter.close().closeAllConnections();
    if (dir) rmSync(dir, { recursive: true, force: true });
  });
  return prometheus;
}
