import { mkdir, readdir, rm } from 'node:fs/promises';
import path from 'node:path';
import { runTethered } from '../process.js';
import type { ProgramCache } from './cache.js';
import type { Program } from './sources.js';

/** Takes programs out of Debian packages. It needs no root, as apt works in a scratch folder and installs nothing. */
export async function unpackWithApt(
  aptGet: string,
  wanted: readonly Program[],
  cache: ProgramCache,
  { env, signal }: { env: NodeJS.ProcessEnv; signal?: AbortSignal },
): Promise<void> {
  await cache.stage(async (dir) => {
    const run = (...args: string[]): Promise<void> =>
      runTethered('env', ['--chdir', dir, ...args], { log: path.join(dir, 'apt.log'), env, signal });
    const apt = [aptGet, '-o', `Dir::State::Lists=${dir}/lists`, '-o', `Dir::Cache=${dir}`];
    await mkdir(path.join(dir, 'lists/partial'), { recursive: true });
    await run(...apt, 'update');

    /** Unpacks the first of these packages that exists. */
    async function unpack([name, ...others]: readonly string[], root: string): Promise<void> {
      const archive = async (): Promise<string | undefined> =>
        (await readdir(dir)).find((file) => file.startsWith(`${name ?? ''}_`));
      try {
        if (!(await archive())) await run(...apt, 'download', name ?? '');
      } catch (error) {
        if (others.length === 0) throw error;
        return unpack(others, root);
      }
      await run('dpkg-deb', '--extract', (await archive()) ?? '', root);
    }

    for (const program of wanted) {
      const { packages = [], file = '', libraries, env: variables = {} } = program.debian ?? {};
      const root = path.join(dir, 'files');
      await rm(root, { recursive: true, force: true });
      await unpack(packages, root);
      for (const name of libraries ?? []) await unpack([name], root);
      const entries = await readdir(root, { recursive: true });
      const found = [`usr/${file}`, file].find((entry) => entries.includes(entry));
      if (found === undefined) throw new Error(`the package ${packages.join(' or ')} holds no ${file}`);
      if (!libraries) {
        await cache.publish(program, path.join(root, found));
        continue;
      }
      const folders = entries.filter((entry) => /^(usr\/)?lib\/[^/]+-linux-[^/]+$/.test(entry));
      const own = Object.entries(variables).map(
        ([name, folder]) =>
          [name, folders.map((it) => `${it}/${folder}`).filter((it) => entries.includes(it))] as const,
      );
      await cache.publishTree(program, root, found, { LD_LIBRARY_PATH: folders, ...Object.fromEntries(own) });
    }
  });
}
