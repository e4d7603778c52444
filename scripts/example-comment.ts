// The comment that docs/pull-requests.md shows: a real plan of a change to the example repository.
import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { parseManifests, readObjects, type Manifests } from '../gitops/load/index.js';
import { Reading } from '../operator/cli/input/reading.js';
import { preview } from '../operator/cli/preview.js';
import { planMarkdown } from '../operator/report/plan-markdown.js';

const at = (path: string): string => fileURLToPath(new URL(`../${path}`, import.meta.url));

function pools(edit: (text: string) => string): Manifests {
  const folder = at('examples/pools-repo/pools');
  return parseManifests(
    readdirSync(folder).map((path) => ({
      path,
      bytes: Buffer.from(edit(readFileSync(`${folder}/${path}`, 'utf8'))),
    })),
  );
}

export async function pageWithComment(page: string): Promise<string> {
  const reading = new Reading();
  reading.add('snapshot.json', await readObjects(at('examples/snapshot.json')));
  const plan = preview({
    base: pools((text) => text),
    proposal: pools((text) =>
      text.replace('size: 20Gi', 'size: 50Gi').replace('values: [c, m]', 'values: [m]'),
    ),
    reading,
    now: reading.origin!.time,
  });
  return readFileSync(at(page), 'utf8').replace(
    /(?<=<!-- prettier-ignore-start -->\n)[^]*?(?=<!-- prettier-ignore-end -->)/,
    () => `${planMarkdown(plan)}\n`,
  );
}
