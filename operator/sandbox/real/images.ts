// The container images of real machines, which reach no registry.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmod, copyFile, mkdir, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { promisify } from 'node:util';
import type { Host } from './host.js';

export const busyboxImage = 'localhost/busybox:1';
export const pauseImage = 'localhost/pause:1';

const run = promisify(execFile);

/** Writes an archive with the busybox image and the pause image into the new folder `dir`, and gives its path. */
export async function buildImages(dir: string, { busybox, architecture, env }: Host): Promise<string> {
  const root = path.join(dir, 'root');
  for (const folder of ['bin', 'etc', 'tmp']) await mkdir(path.join(root, folder), { recursive: true });
  await chmod(path.join(root, 'tmp'), 0o1777);
  await copyFile(busybox, path.join(root, 'bin/busybox'));
  const applets = (await run(busybox, ['--list'], { env })).stdout.split('\n');
  for (const applet of applets.filter((name) => name && name !== 'busybox'))
    await symlink('busybox', path.join(root, 'bin', applet));
  await writeFile(
    path.join(root, 'etc/passwd'),
    'root:x:0:0:root:/:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n',
  );
  // The modes are spelt out, as the user's umask has had its say.
  await run('tar', ['-cf', 'layer.tar', '--mode=a+rX', '-C', 'root', 'bin', 'etc', 'tmp'], { cwd: dir, env });
  await rm(root, { recursive: true });

  const layer = createHash('sha256')
    .update(await readFile(path.join(dir, 'layer.tar')))
    .digest('hex');
  const images = [
    { tag: busyboxImage, file: 'busybox.json', command: ['sh'] },
    { tag: pauseImage, file: 'pause.json', command: ['sleep', '2147483647'] },
  ];
  for (const { file, command } of images) {
    const config = { Cmd: command, Env: ['PATH=/bin'] };
    const rootfs = { type: 'layers', diff_ids: [`sha256:${layer}`] };
    await writeFile(path.join(dir, file), JSON.stringify({ architecture, os: 'linux', config, rootfs }));
  }
  const manifest = images.map(({ tag, file }) => ({ Config: file, RepoTags: [tag], Layers: ['layer.tar'] }));
  await writeFile(path.join(dir, 'manifest.json'), JSON.stringify(manifest));
  await run('tar', ['-cf', 'images.tar', 'manifest.json', 'layer.tar', ...images.map(({ file }) => file)], {
    cwd: dir,
    env,
  });
  return path.join(dir, 'images.tar');
}
