import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';

export interface ArchiveOptions {
  /** The folder whose files the image has. */
  root: string;
  tags?: string[] | null;
  architecture?: string;
  /** Members to put in place of the archive's own, or with `null` to leave out. */
  members?: Record<string, string | null>;
}

/** Writes what `docker save | gzip` would into a new folder in `parent`, and gives the archive's path. */
export function imageArchive(
  parent: string,
  { root, tags = ['app:1'], architecture = process.arch.replace('x64', 'amd64'), members }: ArchiveOptions,
) {
  const cwd = mkdtempSync(path.join(parent, 'image '));
  execFileSync('tar', ['-cf', 'layer.tar', '--mode=a+rX', '-C', root, '.'], { cwd });
  const layer = readFileSync(path.join(cwd, 'layer.tar'));
  const rootfs = { type: 'layers', diff_ids: [`sha256:${createHash('sha256').update(layer).digest('hex')}`] };
  const files = Object.entries({
    'manifest.json': JSON.stringify([{ Config: 'config.json', RepoTags: tags, Layers: ['layer.tar'] }]),
    'config.json': JSON.stringify({ architecture, os: 'linux', config: {}, rootfs }),
    'layer.tar': layer,
    ...members,
  }).filter(([, content]) => content !== null);
  for (const [name, content] of files) writeFileSync(path.join(cwd, name), content);
  execFileSync('tar', ['-czf', 'app.tar.gz', ...files.map(([name]) => name)], { cwd });
  return path.join(cwd, 'app.tar.gz');
}
