// Fills a cache: first a commit's folders alone, and then the files that are read. So a monorepo costs what our path does.
import { refName } from './address.js';
import { GitError, type Ref } from './git.js';

export interface Fetcher {
  local: (args: string[], input?: string) => Promise<Buffer>;
  online: (args: string[], input?: string) => Promise<Buffer>;
  url: string;
  signal: AbortSignal;
}

/**
 * The remote is known to this one command, and never to the cache. So no other git fetches by itself, one file at a
 * time and without our credentials or our deadline. A server without filters sends everything.
 */
const partialFetch = (url: string): string[] => [
  ...[`url=${url}`, 'promisor=true', 'partialCloneFilter=blob:none'].flatMap((it) => [
    '-c',
    `remote.origin.${it}`,
  ]),
  ...['fetch', '--filter=blob:none', '--no-auto-gc', 'origin'],
];

export const hasCommit = ({ local }: Fetcher, commit: string): Promise<boolean> =>
  local(['cat-file', '-e', `${commit}^{commit}`]).then(
    () => true,
    () => false,
  );

export async function fetchCommit(git: Fetcher, ref: Ref, commit: string, isPartial: boolean): Promise<void> {
  const { local, online, url, signal } = git;
  const flags = ['--quiet', '--depth=1', '--no-tags', '--'];
  const fetch = (source: string): Promise<Buffer> =>
    online([
      ...(isPartial ? [...partialFetch(url), ...flags] : ['fetch', ...flags, url]),
      `+${source}:refs/fetched/head`,
    ]);
  await local(['init', '--quiet', '--bare', `--object-format=${commit.length === 64 ? 'sha256' : 'sha1'}`]);
  // Older servers hand out a commit only by the name of a ref.
  await fetch(commit).catch(async (error: unknown) => {
    if ('commit' in ref || signal.aborted || error instanceof GitError) throw error;
    await fetch(refName(ref));
    if (!(await hasCommit(git, commit))) throw error;
  });
}

export async function fetchFiles({ local, online, url }: Fetcher, ids: readonly string[]): Promise<void> {
  if (ids.length === 0) return;
  const listing = await local(['cat-file', '--batch-check'], `${[...new Set(ids)].join('\n')}\n`);
  const missing = String(listing).match(/^\w+(?= missing$)/gm);
  if (!missing) return;
  const flags = ['--quiet', '--no-tags', '--no-write-fetch-head', '--stdin'];
  // A server would take a commit that we have for proof that we have its files.
  await online(
    ['-c', 'fetch.negotiationAlgorithm=noop', ...partialFetch(url), ...flags],
    `${missing.join('\n')}\n`,
  );
}
