// Refuses what the Git sync would: a change that loses an object to a file which cannot be read. The sync compares
// with the commit that it last applied. Here a base, and the history of the checkout, stand in for that.
import { join, posix } from 'node:path';
import {
  covers,
  declarationsOf,
  formatProblem,
  InputError,
  isHidden,
  isManifestName,
  skippedDigests,
  titleOf,
  unprovedRemovals,
  type Declaration,
  type Loaded,
  type Problem,
  type Skipped,
} from '../../../gitops/load/index.js';
import { filters, submodule } from '../../../gitops/load/skipped.js';
import { Checkout } from './base.js';

/** What the sync would make of an input. */
interface Reading {
  declared: Declaration[];
  skipped: Skipped[];
}

const nothing: Reading = { declared: [], skipped: [] };
const readingOf = (loaded: Loaded): Reading => ({
  declared: declarationsOf(loaded),
  skipped: loaded.skipped,
});

/** The problems of `now`, for the objects that `before` has and all of `later` lack. */
function losses(before: Reading, now: Reading, ...later: Reading[]): Problem[] {
  const present = new Set([now, ...later].flatMap(({ declared }) => declared.map(titleOf)));
  const missing = before.declared.filter((it) => !present.has(titleOf(it)));
  return unprovedRemovals(missing, now.skipped, skippedDigests(before.skipped, before.declared));
}

/** A checkout shows the content of submodules and of filtered files, which a commit does not hold. */
async function notInCommit({ git, below }: Checkout, path: string): Promise<Skipped[]> {
  async function staged(magic: string): Promise<{ mode: string; id: string; file: string; name: string }[]> {
    const listing = String(await git(['ls-files', '--stage', '-z', '--', `:(literal${magic})${below}`]));
    return [...listing.matchAll(/(\d+) (\w+) \d\t([^\0]*)\0/g)].map(([, mode = '', id = '', entry = '']) => {
      const name = posix.relative(below, entry) || '.';
      return { mode, id, name, file: join(path, name) };
    });
  }
  const skipped: Skipped[] = (await staged(''))
    .filter(({ mode }) => mode === '160000')
    .map(({ id, file, name }) => ({ file, name, ...submodule(id) }));
  for (const [filter, { cause, fix }] of Object.entries(filters)) {
    for (const { id, file, name } of await staged(`,attr:filter=${filter}`))
      if (isManifestName(name)) skipped.push({ file, name, cause, fix, version: id, category: 'external' });
  }
  return skipped.filter(({ name }) => name === '.' || !name.split('/').some(isHidden));
}

/**
 * Judges the uncommitted change, the last commit, and the commit that last touched each unreadable file. Gives the
 * problems, and the unreadable files of which the history tells nothing, as in a shallow clone.
 */
async function judgeHistory(
  checkout: Checkout,
  now: Reading,
): Promise<{ problems: Problem[]; unknown: Skipped[] }> {
  const { git, below } = checkout;
  const readings = new Map<string, Promise<Reading | undefined>>();
  /** Nothing for a commit that is not there, or is not valid. */
  async function read(ref: string): Promise<Reading | undefined> {
    const commit = await checkout.commitOf(ref);
    if (commit === undefined) return undefined;
    const reading =
      readings.get(commit) ??
      checkout.read(commit, { hasTemplate: () => true }).then(
        (loaded) => (loaded ? readingOf(loaded) : nothing),
        () => undefined,
      );
    readings.set(commit, reading);
    return reading;
  }
  /** What the sync would have in force at `ref`. It looks past a few commits that the sync would have refused. */
  async function inForce(ref: string, depth = 5): Promise<Reading | undefined> {
    const reading = await read(ref);
    if (depth === 0 || (reading && reading.skipped.every(({ category }) => category === 'foreign')))
      return reading;
    const earlier = await inForce(`${ref}^`, depth - 1);
    return !reading || (earlier && losses(earlier, reading).length > 0) ? earlier : reading;
  }
  async function judge(commit: string, only: readonly Skipped[]): Promise<Problem[] | undefined> {
    const [before, after] = [await inForce(`${commit}^`), await read(commit)];
    if (!before || !after) return undefined;
    const isSame = (a: Skipped, b: Skipped): boolean => a.name === b.name && a.version === b.version;
    const since = only.filter((it) => after.skipped.some((other) => isSame(it, other)));
    return losses(before, { ...now, skipped: since }, after);
  }

  const head = await inForce('HEAD');
  const problems = [...losses(head ?? nothing, now), ...((await judge('HEAD', now.skipped)) ?? [])];
  const unknown: Skipped[] = [];
  const isShallow = String(await git(['rev-parse', '--is-shallow-repository'])).trim() === 'true';
  for (const it of now.skipped.filter(({ category }) => category !== 'foreign')) {
    const touched = await git([
      'log',
      '-1',
      '--format=%H %P',
      '--',
      `:(literal)${posix.join(below, it.name)}`,
    ]).then(String, () => '');
    const [commit, parent] = touched.trim().split(' ');
    const found = commit ? await judge(commit, [it]) : head && [];
    // A file that has been there from the first commit took nothing's place.
    if (found) problems.push(...found);
    else if (!commit || parent || isShallow) unknown.push(it);
  }
  return { problems, unknown };
}

/** With neither a base nor a history, any unreadable file may have held a pool, and is refused. */
export async function checkRemovals(
  path: string,
  proposal: Loaded,
  base?: { manifests: Loaded; isCommit: boolean },
): Promise<void> {
  const checkout = path === '-' ? undefined : await Checkout.open(path).catch(() => undefined);
  const hidden = checkout ? await notInCommit(checkout, path) : [];
  const declared = declarationsOf(proposal).filter(({ file }) => !hidden.some((it) => covers(it, file)));
  const beside = proposal.skipped.filter(({ name }) => !hidden.some((it) => covers(it, name)));
  const now = { declared, skipped: [...beside, ...hidden] };
  if (proposal.skipped.length + hidden.length === 0) return;

  const { problems, unknown } = checkout
    ? await judgeHistory(checkout, now)
    : { problems: [], unknown: now.skipped };
  // A base from a folder shows as much as the proposal does, so the two are compared as they are.
  if (base) problems.push(...losses(readingOf(base.manifests), base.isCommit ? now : readingOf(proposal)));
  const isNamed = ({ file }: Skipped): boolean => problems.some((problem) => problem.file === file);
  if (!base) problems.push(...unknown.filter((it) => it.category === 'unreadable' && !isNamed(it)));
  if (problems.length > 0)
    throw new InputError([...new Map(problems.map((it) => [formatProblem(it), it])).values()]);
}
