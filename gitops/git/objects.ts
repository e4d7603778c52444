// Reads Git's objects, and checks each against its id. So a read is whole or an error, however git or a pipe fails.
import { objectId } from '../load/skipped.js';

/** Runs git in a repository that has the commit. */
export type Run = (args: string[], input?: string) => Promise<Buffer>;

export interface TreeEntry {
  type: 'folder' | 'file' | 'link' | 'submodule';
  id: string;
}

const damaged = (id: string): Error => new Error(`the object ${id} is missing or damaged`);
const lines = (ids: Iterable<string>): string => `${[...ids].join('\n')}\n`;

/** Gives a function from each of `ids` to the object's content. */
export async function readObjects(
  run: Run,
  type: 'commit' | 'tree' | 'blob',
  ids: readonly string[],
): Promise<(id: string) => Buffer> {
  const unique = new Set(ids);
  const output = unique.size > 0 ? await run(['cat-file', '--batch'], lines(unique)) : Buffer.alloc(0);
  const contents = new Map<string, Buffer>();
  let at = 0;
  for (const id of unique) {
    const start = output.indexOf('\n', at) + 1;
    const size = Number(/ (\d+)\n$/.exec(output.toString('latin1', at, start))?.[1] ?? 0);
    const content = output.subarray(start, start + size);
    if (objectId(type, content, id.length === 64 ? 'sha256' : 'sha1') !== id) throw damaged(id);
    contents.set(id, content);
    at = start + size + 1;
  }
  return (id) => {
    const content = contents.get(id);
    if (!content) throw damaged(id);
    return content;
  };
}

/** Gives a function from each of `ids` to the size of its blob, without reading any. */
export async function readSizes(run: Run, ids: readonly string[]): Promise<(id: string) => number> {
  const output = ids.length > 0 ? String(await run(['cat-file', '--batch-check'], lines(new Set(ids)))) : '';
  const sizes = new Map(
    [...output.matchAll(/^(\w+) blob (\d+)\n/gm)].map(([, id, size]) => [id, Number(size)]),
  );
  return (id) => {
    const size = sizes.get(id);
    if (size === undefined) throw damaged(id);
    return size;
  };
}

export async function rootTreeOf(run: Run, commit: string): Promise<string> {
  const content = (await readObjects(run, 'commit', [commit]))(commit);
  return content.toString('latin1', 'tree '.length, 'tree '.length + commit.length);
}

const types: Record<number, TreeEntry['type']> = { 0o04: 'folder', 0o12: 'link', 0o16: 'submodule' };

/** A tree is a row of entries: a mode in octal, a space, a name, a zero byte, and an id in binary. */
export function parseTree(id: string, content: Buffer): Map<string, TreeEntry> {
  const entries = new Map<string, TreeEntry>();
  for (let at = 0; at < content.length;) {
    const [space, zero] = [content.indexOf(' ', at), content.indexOf(0, at)];
    if (space < 0 || zero < space) throw damaged(id);
    const type = types[parseInt(content.toString('latin1', at, space), 8) >> 12] ?? 'file';
    at = zero + 1 + id.length / 2;
    entries.set(content.toString('utf8', space + 1, zero), {
      type,
      id: content.toString('hex', zero + 1, at),
    });
  }
  return entries;
}
