// The image archives that a user gives with --image. Unchecked, a bad one would show only as pods that cannot start.
import { execFile } from 'node:child_process';
import { constants } from 'node:fs';
import { copyFile, stat } from 'node:fs/promises';
import path from 'node:path';
import { promisify } from 'node:util';
import { z } from 'zod';
import { SandboxError } from '../error.js';
import type { Host } from './host.js';

const dockerManifest = z.array(
  z.object({ Config: z.string(), RepoTags: z.array(z.string()).nullish(), Layers: z.array(z.string()) }),
);
const imageConfig = z.object({ architecture: z.string().optional() });
const ociIndex = z.object({
  manifests: z.array(z.object({ annotations: z.record(z.string(), z.string()).optional() })),
});

interface Image {
  readonly name: string | undefined;
  /** An OCI index may hold several, of which containerd picks the host's. */
  readonly architecture?: string;
}

/** Throws if the archive is not whole. */
async function imagesIn(archive: string, env: NodeJS.ProcessEnv): Promise<Image[]> {
  // It is unpacked as a machine will unpack it.
  const tar = async (...args: string[]): Promise<string> => {
    const command = ['-c', 'gzip -dcf "$0" | tar "$@"', archive, ...args];
    return (await promisify(execFile)('sh', command, { env, maxBuffer: 2 ** 26 })).stdout;
  };
  const members = new Map((await tar('-t')).split('\n').map((name) => [path.normalize(name), name]));
  const member = (name: string): string => z.string().parse(members.get(path.normalize(name)));
  const read = async (name: string): Promise<unknown> => JSON.parse(await tar('-xO', '--', member(name)));

  if (!members.has('manifest.json')) {
    return ociIndex.parse(await read('index.json')).manifests.map(({ annotations }) => ({
      name: annotations?.['io.containerd.image.name'] ?? annotations?.['org.opencontainers.image.ref.name'],
    }));
  }
  const images: Image[] = [];
  for (const { Config, RepoTags, Layers } of dockerManifest.parse(await read('manifest.json'))) {
    for (const layer of Layers) member(layer);
    images.push({ name: RepoTags?.[0], ...imageConfig.parse(await read(Config)) });
  }
  return images;
}

/** Gives the archive's full path. */
export async function checkArchive(file: string, host: Pick<Host, 'architecture' | 'env'>): Promise<string> {
  const refuse = (cause: string, fix: string): never => {
    throw new SandboxError(`${file}: ${cause}; ${fix}`);
  };
  const archive = path.resolve(file);
  const stats = await stat(archive).catch(() => undefined);
  if (!stats?.isFile()) refuse('no such file', 'check the path of --image');
  const images = await imagesIn(archive, host.env).catch(() =>
    refuse(
      'this is not a whole image archive',
      'give what docker save or podman save writes, plain or with gzip',
    ),
  );
  const named = images.filter(({ name }) => name);
  if (named.length === 0) refuse('no image in it has a name', 'save it by name, as in docker save app:1');
  for (const { name = '', architecture = host.architecture } of named) {
    if (architecture !== host.architecture)
      refuse(
        `${name} is for ${architecture}, and this host is ${host.architecture}`,
        `build or pull it with --platform linux/${host.architecture}`,
      );
  }
  return archive;
}

/** Machines boot from copies in `dir`, as the user may rebuild or delete a file while the sandbox runs. */
export function copyArchives(archives: readonly string[], dir: string): Promise<string[]> {
  return Promise.all(
    archives.map(async (archive, index) => {
      const copy = path.join(dir, `archive-${index}`);
      await copyFile(archive, copy, constants.COPYFILE_FICLONE);
      return copy;
    }),
  );
}
