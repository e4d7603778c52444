// Refuses what the Git sync would: a change that loses an object to a file which cannot be read. The sync compares
// with the commit that it last applied. Here a base, and the history of the checkout, stand in for that.
import { join, posix } from 'node:path';
import {
  appliedOf,
  covers,
  declarationsOf,
  formatProblem,
  InputError,
  isHidden,
  isManifestName,
  parseManifests,
  skippedDigests,
  titleOf,
  unprovedRemovals,
  type Declaration,
  type Folder,
  type Loaded,
  type ManifestOptions,
  type Problem,
  type Skipped,
} from '../../../gitops/load/index.js';
import { filters, submodule } from '../../../gitops/load/skipped.js';
import { Checkout } from './base.js';

/** The objects that the sync would find in a folder, and the files that it would skip. */
interface Contents {
  declared: Declaration[];
  skipped: Skipped[];
}

const nothing: Contents = { declared: [], skipped: [] };
const contentsOf = (loaded: Loaded): Contents => ({
  declared: declarationsOf(appliedOf(loaded)),
  skipped: loaded.skipped,
});

/** The problems of `now`, for the objects that it lacks and `before` has. */
function losses(before: Contents, now: Contents): Problem[] {
  const present = new Set(now.declared.map(titleOf));
  const missing = before.declared.filter((it) => !present.has(titleOf(it)));
  return unprovedRemovals(missing, now.skipped, skippedDigests(before.skipped, before.declared));
}

/** A checkout shows the content of submodules and of filtered files, which a commit does not hold. */
async function notInCommit(checkout: Checkout, path: string): Promise<Skipped[]> {
  const { git, below } = checkout;
  async function staged(magic: string): Promise<{ mode: string; id: string; name: string }[]> {
    const listing = String(await git(['ls-files', '--stage', '-z', '--', `:(literal${magic})${below}`]));
    return [...listing.matchAll(/(\d+) (\w+) \d\t([^\0]*)\0/g)]
      .map(([, mode = '', id = '', entry = '']) => ({ mode, id, name: posix.relative(below, entry) || '.' }))
      .filter(({ name }) => name === '.' || !name.split('/').some(isHidden));
  }
  const entries = await staged('');
  const found = entries
    .filter(({ mode }) => mode === '160000')
    .map(({ id, name }) => ({ name, ...submodule(id) }));
  // Only a commit's tree tells where a link leads.
  const head = entries.some(({ mode }) => mode === '120000') && (await checkout.commitOf('HEAD'));
  const linked = head ? await checkout.read(head).catch(() => undefined) : undefined;
  found.push(...(linked?.skipped.filter(({ cause }) => cause === submodule('').cause) ?? []));
  for (const [filter, { cause, fix }] of Object.entries(filters)) {
    for (const { id, name } of await staged(`,attr:filter=${filter}`))
      if (isManifestName(name)) found.push({ name, cause, fix, version: id, category: 'external' });
  }
  return found.map((it) => ({ ...it, file: join(path, it.name) }));
}

/** Nothing, for what the sync would refuse by itself. */
async function load(
  folder: Promise<Folder | undefined>,
  parsed?: ManifestOptions['parsed'],
): Promise<Contents | undefined> {
  try {
    const files = await folder;
    return files ? contentsOf(parseManifests(files, { hasTemplate: () => true, parsed })) : nothing;
  } catch {
    return undefined;
  }
}

/** How many commits to the path are replayed. Whatever is older is taken to have been applied. */
const recentCommits = 5;

/** What a sync would have in force, had it seen each of the recent commits. */
async function inForce(checkout: Checkout): Promise<Contents> {
  const { git, below } = checkout;
  const listing = await git([
    'rev-list',
    '--first-parent',
    `-${recentCommits}`,
    'HEAD',
    '--',
    `:(literal)${below}`,
  ]).then(String, () => '');
  const recent = listing.split('\n').filter(Boolean).reverse();
  // A link can lead out of the path, so the last commit counts whatever it touched.
  const refs = [...recent.slice(0, 1).map((commit) => `${commit}^`), ...recent, 'HEAD^', 'HEAD'];
  const commits = await Promise.all(refs.map((ref) => checkout.commitOf(ref)));
  const parsed: ManifestOptions['parsed'] = new Map();
  let applied = nothing;
  for (const commit of new Set(commits)) {
    const next = commit && (await load(checkout.read(commit), parsed));
    if (next && losses(applied, next).length === 0) applied = next;
  }
  return applied;
}

/** What a file declared before its last commit, however long ago that was. Nothing, if the history does not tell. */
async function heldBefore(checkout: Checkout, { name }: Skipped): Promise<Declaration[] | undefined> {
  const { git, below } = checkout;
  const touched = await git([
    'log',
    '-1',
    '--format=%H %P',
    '--',
    `:(literal)${posix.join(below, name)}`,
  ]).catch(() => undefined);
  if (!touched) return undefined;
  const [commit, parent] = String(touched).trim().split(' ');
  if (parent)
    return (await load(checkout.read(parent, name)))?.declared.map((it) => ({ ...it, file: name })) ?? [];
  return commit && String(await git(['rev-parse', '--is-shallow-repository'])).trim() === 'true'
    ? undefined
    : [];
}

/** Give `-` as the path of what a tool has rendered. With neither a base nor a history, any unreadable file may have held a pool, and is refused. */
export async function checkRemovals(
  path: string,
  proposal: Loaded,
  base?: { manifests: Loaded; isCommit: boolean },
): Promise<void> {
  const checkout = path === '-' ? undefined : await Checkout.open(path).catch(() => undefined);
  const hidden = checkout ? await notInCommit(checkout, path) : [];
  if (proposal.skipped.length + hidden.length === 0) return;
  const isShown = (name: string): boolean => !hidden.some((it) => covers(it, name));
  const now = {
    declared: declarationsOf(appliedOf(proposal)).filter(({ file }) => isShown(file)),
    skipped: [...proposal.skipped.filter(({ name }) => isShown(name)), ...hidden],
  };

  const before = base ? contentsOf(base.manifests) : checkout ? await inForce(checkout) : nothing;
  // A base from a folder shows as much as the proposal does, so the two are compared as they are.
  const problems = losses(before, base?.isCommit === false ? contentsOf(proposal) : now);
  for (const it of now.skipped) {
    if (it.category !== 'unreadable' || problems.some(({ file }) => file === it.file)) continue;
    // Git knows nothing of a folder that it does not track, such as a build's output.
    const declared = checkout && before.declared.length > 0 ? await heldBefore(checkout, it) : undefined;
    if (declared) problems.push(...losses({ declared, skipped: [] }, { ...now, skipped: [it] }));
    else if (!base) problems.push(it);
  }
  if (problems.length > 0)
    throw new InputError([...new Map(problems.map((it) => [formatProblem(it), it])).values()]);
}
