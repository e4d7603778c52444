import { accessSync, constants, statSync } from 'node:fs';
import path from 'node:path';
import { messageWithCause, SandboxError } from '../error.js';
import { ProgramCache } from './cache.js';
import { installWithConda } from './conda.js';
import { unpackWithApt } from './debian.js';
import { downloadRelease } from './download.js';
import { condaPackages, type Program, type Source, sources } from './sources.js';

export interface FindOptions {
  /** Default: this process's. */
  readonly env?: NodeJS.ProcessEnv;
  readonly signal?: AbortSignal;
  readonly onProgress?: (message: string) => void;
}

/**
 * Gives the path of each program, looking in POOLWRIGHT_BIN_DIR, on PATH and in the user's cache. What is
 * missing is installed into that cache from conda-forge or Debian, or else from the projects' official releases.
 */
export function findPrograms<P extends keyof typeof sources>(
  wanted: readonly P[],
  options?: FindOptions,
): Promise<Record<P, string>> {
  return findAmong(sources, wanted, options);
}

/** As `findPrograms`, from any table of sources. */
export async function findAmong<P extends string>(
  table: Readonly<Record<NoInfer<P>, Source>>,
  names: readonly P[],
  { env = process.env, signal, onProgress }: FindOptions = {},
): Promise<Record<P, string>> {
  if (process.platform === 'win32') throw new SandboxError('The sandbox does not run on Windows. Use WSL 2.');
  const known = Object.entries<Source>(table).map(([name, source]): Program => ({ ...source, name }));
  const wanted = names.flatMap((name) => known.filter((program) => program.name === name));
  const cache = new ProgramCache(env);
  const dirs = searchPath(env);
  const locate = (program: Program): string | undefined =>
    [...dirs.map((dir) => path.resolve(dir, program.name)), cache.pathOf(program)].find(isExecutable);
  const missing = (): Program[] => wanted.filter((program) => !locate(program));

  const failures: string[] = [];
  const attempt = async (activity: string, install: () => Promise<void>): Promise<boolean> => {
    onProgress?.(`${activity} into ${cache.dir} (once)`);
    try {
      await install();
      return true;
    } catch (error) {
      signal?.throwIfAborted();
      failures.push(`${activity} failed: ${messageWithCause(error)}`);
      return false;
    }
  };

  for (const name of ['micromamba', 'mamba', 'conda']) {
    const installer = dirs.map((dir) => path.resolve(dir, name)).find(isExecutable);
    const needed = missing().filter((program) => program.conda);
    if (!installer || needed.length === 0) continue;
    await attempt(`Installing ${namesOf(needed)} with ${name}`, () =>
      installWithConda(installer, needed, cache, { known, env, signal }),
    );
  }
  const aptGet = dirs.map((dir) => path.resolve(dir, 'apt-get')).find(isExecutable);
  const packaged = missing().filter((program) => program.debian);
  if (aptGet && packaged.length > 0)
    await attempt(`Unpacking ${namesOf(packaged)} with apt`, () =>
      unpackWithApt(aptGet, packaged, cache, { env, signal }),
    );
  for (const program of missing()) {
    const download = (): Promise<void> =>
      downloadRelease(program, cache, { mirror: env.POOLWRIGHT_RELEASE_MIRROR, signal });
    if (!(await attempt(`Downloading ${program.name}`, download))) break;
  }

  if (missing().length > 0) throw new SandboxError(advice(missing(), failures));
  return Object.fromEntries(wanted.map((program) => [program.name, locate(program)])) as Record<P, string>;
}

/** A program that every host is expected to have, which is never installed. Root's folders count, whatever PATH says. */
export function findSystemProgram(name: string, env: NodeJS.ProcessEnv = process.env): string | undefined {
  return [...searchPath(env), '/usr/sbin', '/sbin'].map((dir) => path.resolve(dir, name)).find(isExecutable);
}

function searchPath(env: NodeJS.ProcessEnv): string[] {
  const setting = env.POOLWRIGHT_BIN_DIR;
  if (setting && !statSync(setting, { throwIfNoEntry: false })?.isDirectory()) {
    throw new SandboxError(
      `POOLWRIGHT_BIN_DIR is ${setting}, which is not a folder. Correct it or unset it.`,
    );
  }
  return [setting ?? '', ...(env.PATH ?? '').split(path.delimiter)].filter((dir) => dir !== '');
}

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

const namesOf = (programs: readonly Program[]): string => programs.map(({ name }) => name).join(', ');

function advice(missing: readonly Program[], failures: readonly string[]): string {
  const packages = condaPackages(missing);
  const example = [
    `  micromamba create -y -p ~/kube -c conda-forge ${packages.join(' ')}`,
    '  export POOLWRIGHT_BIN_DIR=~/kube/bin',
  ];
  return [
    `Cannot find or install ${namesOf(missing)}.`,
    ...failures.map((failure) => failure.replace(/^/gm, '  ')),
    `Put them on PATH, or in a folder that POOLWRIGHT_BIN_DIR names. For example:`,
    ...(packages.length > 0 ? example : []),
    ...new Set(missing.flatMap(aptAdvice)),
  ].join('\n');
}

function aptAdvice({ name, debian }: Program): string[] {
  if (!debian) return [];
  const install = `  apt-get install ${debian.packages[0] ?? ''}`;
  const link = `ln -s "$(dpkg -L ${debian.packages[0] ?? ''} | grep '/${debian.file}$')" /usr/local/bin/${name}`;
  return [debian.file.endsWith(`bin/${name}`) ? install : `${install} && ${link}`];
}
