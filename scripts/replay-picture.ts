// Draws docs/replay.png from a replay of a generated trace: npm run build && npx tsx scripts/replay-picture.ts
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { apiVersion } from '../crds/index.js';
import { startBrowser } from '../test/support/browser.js';
import { runCli } from '../test/support/cli.js';
import { servicesTrace, traceText } from '../test/support/workloads/traces.js';

const pools = (requirements: Record<string, string[]>): string =>
  [
    { kind: 'NodeTemplate', metadata: { name: 'default' }, spec: {} },
    {
      kind: 'NodePool',
      metadata: { name: 'general' },
      spec: {
        templateRef: { name: 'default' },
        requirements: Object.entries(requirements).map(([key, values]) => ({
          key: `poolwright.dev/${key}`,
          operator: 'In',
          values,
        })),
      },
    },
  ]
    .map((object) => JSON.stringify({ apiVersion, ...object }))
    .join('\n---\n');

const files = {
  'before.yaml': pools({ 'instance-category': ['m'], 'instance-cpu': ['4', '8'] }),
  'after.yaml': pools({ 'instance-category': ['c', 'm', 'r'], 'instance-cpu': ['8', '16'] }),
  'trace.jsonl': traceText(servicesTrace({ services: 24, hours: 72 })),
};

async function replayedPage(): Promise<string> {
  const cwd = mkdtempSync(join(tmpdir(), 'poolwright-picture-'));
  try {
    for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
    const line = 'replay after.yaml --base-path before.yaml --trace trace.jsonl -o html';
    const { code, stdout, stderr } = await runCli(line.split(' '), { cwd });
    if (code !== 0) throw new Error(stderr);
    return stdout;
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

const html = await replayedPage();
const browser = await startBrowser();
try {
  const width = 1100;
  const page = await browser.newPage({ viewport: { width, height: 1400 } });
  await page.setContent(html);
  const last = await page.locator('#types:has(canvas)').boundingBox();
  if (!last) throw new Error('The page has no chart of instance types.');
  await page.screenshot({
    path: 'docs/replay.png',
    clip: { x: 0, y: 0, width, height: last.y + last.height + 14 },
  });
} finally {
  await browser.close();
}
