// What a sandbox with real machines holds on a Linux host. Others may run beside it, so each thing is found by its owner.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync } from 'node:fs';

/** Empty for a file that has gone meanwhile. */
function read(file: string) {
  try {
    return readFileSync(file, 'utf8');
  } catch {
    return '';
  }
}

/** Zombies have ended, and wait only for init. `id` tells a process from a later one with its pid. */
export function processes() {
  return readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) => {
      const fields = read(`/proc/${pid}/stat`).split(') ').at(-1)!.split(' ');
      if (fields.length < 20 || fields[0] === 'Z') return [];
      const command = read(`/proc/${pid}/cmdline`).replaceAll('\0', ' ');
      return { pid: Number(pid), parent: Number(fields[1]), id: `${pid} ${fields[19]}`, command };
    });
}

export function descendantsOf(pid: number, all = processes()): ReturnType<typeof processes> {
  return all.filter(({ parent }) => parent === pid).flatMap((it) => [it, ...descendantsOf(it.pid, all)]);
}

/** Each cgroup of this name, down to the depth at which this process's own children would be. */
function cgroupsNamed(name: string) {
  const own = read('/proc/self/cgroup').match(/(?<=:)\/.*/g) ?? [];
  const roots = ['', ...readdirSync('/sys/fs/cgroup')].map((folder) => `/sys/fs/cgroup/${folder}`);
  const candidates = roots.flatMap((root) => [...new Set(['/', ...own])].map((at) => `${root}${at}/${name}`));
  return candidates.filter(
    (folder) => read(`${folder}/cgroup.clone_children`) || read(`${folder}/cgroup.type`),
  );
}

/** What the host holds for a LocalMachine. Mounts are looked for in the namespace of every process. */
export function tracesOf({ metadata: { name, uid } }, dir: string) {
  const folder = `${dir}/control-plane/machines/${name}/`;
  const all = processes();
  const mounts = (pid: number) => read(`/proc/${pid}/mountinfo`).replaceAll('\\040', ' ');
  // A mount names its source from the root of its file system, which may be above or below /tmp.
  const tail = folder.split('/').slice(-5).join('/');
  return {
    processes: all
      .filter(({ pid }) => read(`/proc/${pid}/cgroup`).includes(uid))
      .map(({ command }) => command),
    mounts: all.filter(({ pid }) => mounts(pid).includes(tail)).map(({ command }) => command),
    loopDevices: readdirSync('/sys/block').filter((device) =>
      read(`/sys/block/${device}/loop/backing_file`).includes(tail),
    ),
    cgroups: cgroupsNamed(`poolwright-${uid}`),
  };
}

export const noTraces = { processes: [], mounts: [], loopDevices: [], cgroups: [] };

/** The kernel changes these by itself, or does work when they are read. */
const notSettings =
  /ns_last_pid|perf_event_max_sample_rate|tainted|stat_refresh|tcp_fastopen_key|binfmt_misc/;

/** The kernel's settings, and the host's links and routes. */
export function hostSettings(): Record<string, string> {
  const sysctls = readdirSync('/proc/sys', { recursive: true, encoding: 'utf8' })
    .filter((name) => !notSettings.test(name))
    .map((name) => `/proc/sys/${name}`)
    .filter((file) => (statSync(file).mode & 0o600) === 0o600);
  const files = [...sysctls, '/sys/module/nf_conntrack/parameters/hashsize', '/proc/net/route'];
  return {
    ...Object.fromEntries(files.map((file) => [file, read(file)]).filter(([, text]) => text)),
    links: readdirSync('/sys/class/net').join(),
  };
}

/** The links that are up, and the IPv4 routes, in the network namespace of a process. */
export function networkOf(pid: number) {
  const ip = (...args: string[]) =>
    JSON.parse(
      execFileSync('nsenter', ['--target', String(pid), '--net', 'ip', '-json', '-details', ...args], {
        encoding: 'utf8',
        env: { PATH: `${process.env.PATH}:/usr/sbin:/sbin` },
      }),
    );
  return {
    links: ip('link', 'show', 'up')
      .filter(({ ifname }) => ifname)
      .map(({ ifname, linkinfo }) => ({ name: ifname, kind: linkinfo?.info_kind ?? 'loopback' })),
    routes: ip('route').map(({ dst, gateway }) => (gateway ? `${dst} via ${gateway}` : dst)) as string[],
  };
}
