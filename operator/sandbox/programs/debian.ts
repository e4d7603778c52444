import { mkdir, readdir } from 'node:fs/promises';
import path from 'node:path';
import { runTethered } from '../process.js';
import type { ProgramCache } from './cache.js';
import { type Program, sources } from './sources.js';

/** Takes one program out of a Debian package. It needs no root, as apt works in a scratch folder and installs nothing. */
export async function unpackWithApt(
  aptGet: string,
  program: Program,
  cache: ProgramCache,
  { env, signal }: { env: NodeJS.ProcessEnv; signal?: AbortSignal },
): Promise<void> {
  await cache.stage(async (dir) => {
    const run = (...args: string[]): Promise<void> =>
      runTethered('env', ['--chdir', dir, ...args], { log: path.join(dir, 'apt.log'), env, signal });
    const apt = [aptGet, '-o', `Dir::State::Lists=${dir}/lists`, '-o', `Dir::Cache=${dir}`];
    await mkdir(path.join(dir, 'lists/partial'), { recursive: true });
    await run(...apt, 'update');
    let failure: unknown;
    for (const name of sources[program].debian ?? []) {
      try {
        await run(...apt, 'download', name);
      } catch (error) {
        failure = error;
        continue;
      }
      const archive = (await readdir(dir)).find((file) => file.endsWith('.deb')) ?? name;
      await run('dpkg-deb', '--extract', archive, 'files');
      return cache.publish(program, path.join(dir, 'files/usr/bin', program));
    }
    throw failure;
  });
}
