// The comments that the README and docs/pull-requests.md show: real plans of changes to the example repository.
import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { parseManifests, readObjects, type Manifests } from '../gitops/load/index.js';
import { LoadedSnapshot } from '../operator/input/loaded-snapshot.js';
import { preview } from '../operator/preview/preview.js';
import { planMarkdown } from '../operator/report/plan-markdown.js';

export const at = (path: string): string => fileURLToPath(new URL(`../${path}`, import.meta.url));

function pools(edit: (text: string) => string): Manifests {
  const folder = at('examples/pools-repo/pools');
  return parseManifests(
    readdirSync(folder).map((path) => ({
      path,
      bytes: Buffer.from(edit(readFileSync(`${folder}/${path}`, 'utf8'))),
    })),
  );
}

async function commentOn(edit: (text: string) => string): Promise<string> {
  const loaded = new LoadedSnapshot();
  loaded.add('snapshot.json', await readObjects(at('examples/snapshot.json')));
  const plan = preview({
    base: pools((text) => text),
    proposal: pools(edit),
    loaded,
    now: loaded.origin!.time,
  });
  return planMarkdown(plan);
}

export function pageWith(page: string, comment: string): string {
  return readFileSync(at(page), 'utf8').replace(
    /(?<=<!-- prettier-ignore-start -->\n)[^]*?(?=<!-- prettier-ignore-end -->)/,
    () => `${comment}\n`,
  );
}

const largerDisks = (text: string): string => text.replace('size: 20Gi', 'size: 50Gi');
const oneCategory = (text: string): string => text.replace('values: [c, m]', 'values: [m]');
const quoted = (markdown: string): string =>
  markdown.replace(/.*\n/g, (line) => `> ${line}`.trimEnd() + '\n');

/** Contents by path. */
export async function pagesWithComments(): Promise<Record<string, string>> {
  const [readme, guide] = ['README.md', 'docs/pull-requests.md'];
  return {
    [readme]: pageWith(readme, quoted(await commentOn(largerDisks))),
    [guide]: pageWith(guide, await commentOn((text) => oneCategory(largerDisks(text)))),
  };
}
