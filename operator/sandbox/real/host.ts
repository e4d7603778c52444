// What real machines need of the host. All of it is checked before anything starts.
import { spawnSync } from 'node:child_process';
import { accessSync, constants, existsSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { SandboxError } from '../error.js';
import { ProgramCache } from '../programs/cache.js';
import { findPrograms, type FindOptions, findSystemProgram } from '../programs/find.js';

// The scripts are not compiled, and the built code lies one folder deeper than its source.
export const scriptsDir = fileURLToPath(
  new URL(
    import.meta.url.endsWith('.ts') ? 'scripts' : '../../../../operator/sandbox/real/scripts',
    import.meta.url,
  ),
);

/** By program, the Debian package that has it. */
const systemPrograms = {
  unshare: 'util-linux',
  nsenter: 'util-linux',
  pivot_root: 'util-linux',
  mount: 'mount',
  ip: 'iproute2',
  'mkfs.ext4': 'e2fsprogs',
  find: 'findutils',
  tar: 'tar',
  gzip: 'gzip',
};

/** By program, where a machine has it. */
const nodePrograms = {
  kubelet: '/opt/bin/kubelet',
  'kube-proxy': '/opt/bin/kube-proxy',
  containerd: '/opt/bin/containerd',
  'containerd-shim-runc-v2': '/opt/bin/containerd-shim-runc-v2',
  ctr: '/opt/bin/ctr',
  runc: '/opt/bin/runc',
  'busybox-static': '/opt/bin/busybox',
  'xtables-nft-multi': '/opt/bin/xtables-nft-multi',
  'cni-ptp': '/opt/cni/bin/ptp',
  'cni-host-local': '/opt/cni/bin/host-local',
  'cni-loopback': '/opt/cni/bin/loopback',
  'cni-portmap': '/opt/cni/bin/portmap',
} as const;

/** One hierarchy of cgroups. Version 2 has only one. */
export interface Hierarchy {
  /** Its name under /sys/fs/cgroup. */
  readonly folder: string;
  readonly controllers: string;
  /** The cgroup under which machines get theirs. */
  readonly parent: string;
}

export interface Host {
  /** Kubernetes' name for the processor. */
  readonly architecture: string;
  /** The environment of what the sandbox runs. It has none of the user's settings. */
  readonly env: NodeJS.ProcessEnv;
  readonly openssl: string;
  readonly busybox: string;
  /** The host's files that a machine sees, each with its path there. */
  readonly mounts: readonly (readonly [string, string])[];
  readonly cgroupVersion: 1 | 2;
  readonly hierarchies: readonly Hierarchy[];
  /** How many CPUs, counted from the first, a machine's cgroups may name. */
  readonly cpus: number;
  readonly openFiles: number;
  readonly oomScoreAdj: number;
}

/** From the text of /proc/self/mountinfo and /proc/self/cgroup. */
export function cgroupsOf(
  mountInfo: string,
  membership: string,
): Pick<Host, 'cgroupVersion' | 'hierarchies'> {
  const mounts = [...mountInfo.matchAll(/^(?:\S+ ){3}(\S+) (\S+) .* - (cgroup2?) \S+ (\S+)$/gm)].map(
    ([, root = '', at = '', type, options = '']) => ({ root, at, type, options: options.split(',') }),
  );
  const hierarchies = [...membership.matchAll(/^\d+:([^:]+):(.*)$/gm)].flatMap(
    ([, controllers = '', own = '']) => {
      const mount = mounts.find(
        ({ type, options }) =>
          type === 'cgroup' && controllers.split(',').every((it) => options.includes(it)),
      );
      if (!mount) return [];
      return {
        folder: path.basename(mount.at),
        controllers,
        parent: path.join(mount.at, path.relative(mount.root, own)),
      };
    },
  );
  if (hierarchies.some(({ controllers }) => controllers.split(',').includes('memory')))
    return { cgroupVersion: 1, hierarchies };
  // Our own cgroup holds processes, so it cannot hand controllers down as the root does.
  const unified = mounts.filter(({ type }) => type === 'cgroup2').slice(0, 1);
  return {
    cgroupVersion: 2,
    hierarchies: unified.map(({ at }) => ({ folder: '.', controllers: 'all', parent: at })),
  };
}

function isWritable(file: string): boolean {
  try {
    accessSync(file, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

function refuse(...needs: string[]): never {
  throw new SandboxError(needs.map((need) => `Real machines need ${need}`).join('\n'));
}

/** Checks the kernel's side, and gives the cgroups. */
function checkKernel(env: NodeJS.ProcessEnv): Pick<Host, 'cgroupVersion' | 'hierarchies'> {
  const privileged = 'Run it on the host itself, or in a privileged container.';
  const trial = spawnSync('unshare', ['--mount', '--net', '--pid', '--cgroup', '--fork', 'true'], {
    env,
    encoding: 'utf8',
  });
  if (trial.status !== 0) refuse(`namespaces of their own (${trial.stderr.trim()}). ${privileged}`);
  if (!isWritable('/dev/loop-control'))
    refuse('loop devices, and /dev/loop-control is missing. Run: modprobe loop');

  const read = (file: string): string => (existsSync(file) ? readFileSync(file, 'utf8') : '');
  const cgroups = cgroupsOf(read('/proc/self/mountinfo'), read('/proc/self/cgroup'));
  const [first] = cgroups.hierarchies;
  if (!first || !cgroups.hierarchies.every(({ parent }) => isWritable(parent)))
    refuse(`cgroups, and /sys/fs/cgroup is missing or read-only. ${privileged}`);
  const control = path.join(first.parent, 'cgroup.subtree_control');
  const lacking = ['cpu', 'cpuset', 'memory', 'pids'].filter(
    (it) => !read(control).trim().split(' ').includes(it),
  );
  if (cgroups.cgroupVersion === 2 && lacking.length > 0)
    refuse(`the cgroup controllers ${lacking.join(', ')}. Run: echo +${lacking.join(' +')} > ${control}`);
  return cgroups;
}

/** Throws a SandboxError that says what is missing, and how to get it. Programs that can be fetched are. */
export async function checkHost(options: Omit<FindOptions, 'env'>): Promise<Host> {
  if (process.platform !== 'linux') refuse('Linux. Leave out --machines real.');
  const found = Object.entries(systemPrograms).map(([name, debian]) => ({
    name,
    debian,
    file: findSystemProgram(name),
  }));
  const missing = found.filter(({ file }) => !file);
  const needs = [
    process.getuid?.() !== 0 && 'root. Run the same command after: sudo env "PATH=$PATH"',
    missing.length > 0 &&
      `${missing.map(({ name }) => name).join(', ')}. Run: apt-get install ${[...new Set(missing.map(({ debian }) => debian))].join(' ')}`,
  ].filter((need) => need !== false);
  if (needs.length > 0) refuse(...needs);

  const folders = [
    ...found.map(({ file = '' }) => path.dirname(file)),
    '/usr/sbin',
    '/usr/bin',
    '/sbin',
    '/bin',
  ];
  const env = { PATH: [...new Set(folders)].join(path.delimiter) };
  const cgroups = checkKernel(env);
  const names = Object.keys(nodePrograms) as (keyof typeof nodePrograms)[];
  const programs = await findPrograms([...names, 'openssl'], options);
  // Some programs find their libraries in the cache.
  const cache = path.join(new ProgramCache(process.env).dir, 'programs');
  const own = (file: string): string => readFileSync(`/proc/self/${file}`, 'utf8');
  return {
    ...cgroups,
    architecture: process.arch.replace('x64', 'amd64'),
    env,
    openssl: programs.openssl,
    busybox: programs['busybox-static'],
    mounts: [
      ...names.map((name) => [programs[name], nodePrograms[name]] as const),
      ...(existsSync(cache) ? [[cache, cache] as const] : []),
    ],
    cpus: Number(/^Cpus_allowed_list:\s0-(\d+)/m.exec(own('status'))?.[1] ?? -1) + 1,
    openFiles: Number(/^Max open files +\S+ +(\d+)/m.exec(own('limits'))?.[1] ?? 1_000_000),
    oomScoreAdj: Number(own('oom_score_adj')),
  };
}
