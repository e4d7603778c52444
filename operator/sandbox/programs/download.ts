import { createHash } from 'node:crypto';
import { open } from 'node:fs/promises';
import path from 'node:path';
import { runTethered } from '../process.js';
import type { ProgramCache } from './cache.js';
import type { Program } from './sources.js';

const silenceLimitMs = 30_000;

export interface DownloadOptions {
  /** Stands in for the origin of every release URL. */
  readonly mirror?: string;
  readonly signal?: AbortSignal;
}

/** Nothing is unpacked or published unless it matches the checksum that its project states. */
export async function downloadRelease(
  program: Program,
  cache: ProgramCache,
  { mirror, signal }: DownloadOptions,
): Promise<void> {
  const release = program.release(process.platform, process.arch.replace('x64', 'amd64'));
  if (!release) throw new Error(`its project publishes no build for ${process.platform}`);
  const locate = (url: string): string => (mirror ? mirror.replace(/\/$/, '') + new URL(url).pathname : url);

  const listing: Uint8Array[] = [];
  for await (const chunk of receive(locate(release.checksumUrl), signal)) listing.push(chunk);
  const expected = checksumOf(path.posix.basename(release.url), Buffer.concat(listing).toString());
  if (!expected) throw new Error(`${locate(release.checksumUrl)} holds no checksum for it`);

  await cache.stage(async (dir) => {
    const download = path.join(dir, 'download');
    const hash = createHash('sha256');
    const file = await open(download, 'w');
    try {
      for await (const chunk of receive(locate(release.url), signal)) {
        hash.update(chunk);
        await file.appendFile(chunk);
      }
    } finally {
      await file.close();
    }
    if (hash.digest('hex') !== expected)
      throw new Error(`${locate(release.url)} does not match its checksum`);

    if (release.member) {
      const log = path.join(dir, 'tar.log');
      await runTethered('tar', ['-xzf', download, '-C', dir, release.member], { log, signal });
    }
    await cache.publish(program, release.member ? path.join(dir, release.member) : download);
  });
}

function checksumOf(file: string, listing: string): string | undefined {
  for (const line of listing.split('\n')) {
    const [, sum, name = file] = /^([0-9a-f]{64})(?:\s+\*?(\S+))?$/i.exec(line.trim()) ?? [];
    if (sum && name === file) return sum.toLowerCase();
  }
  return undefined;
}

/** A slow server may take as long as it needs; a silent one is given up on. */
async function* receive(url: string, signal: AbortSignal | undefined): AsyncGenerator<Uint8Array> {
  const silence = new AbortController();
  const watchdog = setTimeout(() => silence.abort(new Error(`${url} stopped answering`)), silenceLimitMs);
  try {
    const response = await fetch(url, {
      signal: AbortSignal.any([silence.signal, ...(signal ? [signal] : [])]),
    });
    if (!response.ok || !response.body) {
      await response.body?.cancel();
      throw new Error(`${url} answered ${response.status}`);
    }
    for await (const chunk of response.body as AsyncIterable<Uint8Array>) {
      watchdog.refresh();
      yield chunk;
    }
  } finally {
    clearTimeout(watchdog);
  }
}
