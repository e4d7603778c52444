/** A project's own build of a program. */
export interface Release {
  readonly url: string;
  /** Holds a bare SHA-256, or lines as `sha256sum` prints them. */
  readonly checksumUrl: string;
  /** Where the program is in the archive. Absent when the download is the program itself. */
  readonly member?: string;
}

export interface DebianSource {
  /** The packages that may hold it. The first that exists is taken. */
  readonly packages: readonly string[];
  /** Its path in the package, under `/usr` or `/`. */
  readonly file: string;
  /** Packages whose libraries it loads, and that a host may lack. They are kept with it. */
  readonly libraries?: readonly string[];
  /** Variables that it needs, each the name of a folder among those libraries. */
  readonly env?: Readonly<Record<string, string>>;
}

export interface Source {
  /** The conda-forge package. It also names the cache folder, so a new version is installed afresh. */
  readonly conda?: string;
  /** For a program that conda-forge lacks. */
  readonly debian?: DebianSource;
  /** It loads shared libraries from its conda environment. */
  readonly needsLibraries?: boolean;
  /** With `needsLibraries`: takes what else it needs from the conda environment, beside its copy in `home`/bin. */
  readonly complete?: (environment: string, home: string, name: string) => Promise<void>;
  /** Further conda-forge packages, whose libraries are kept with it. */
  readonly along?: readonly string[];
  /** Takes Go's names for the system and the architecture. Gives nothing where the project has no build. */
  release(os: string, arch: string): Release | undefined;
}

export function kubernetes(program: string, conda: string, systems: readonly string[]): Source {
  return {
    conda: `${conda}=1.34`,
    release(os, arch) {
      const url = `https://dl.k8s.io/release/v1.34.3/bin/${os}/${arch}/${program}`;
      return systems.includes(os) ? { url, checksumUrl: `${url}.sha256` } : undefined;
    },
  };
}

export const condaOnly = (conda: string): Source => ({
  conda,
  needsLibraries: true,
  release: () => undefined,
});
const debianOnly = (name: string, file: string, more?: Partial<DebianSource>): Source => ({
  debian: { packages: [name], file, ...more },
  release: () => undefined,
});
const cni = (plugin: string): Source => debianOnly('containernetworking-plugins', `lib/cni/${plugin}`);

/** The programs that the sandbox runs, and kustomize for `-k`. */
export const sources = {
  etcd: {
    conda: 'etcd',
    release(os, arch) {
      const base = 'https://github.com/etcd-io/etcd/releases/download/v3.5.21';
      const name = `etcd-v3.5.21-${os}-${arch}`;
      if (os !== 'linux') return undefined;
      return { url: `${base}/${name}.tar.gz`, checksumUrl: `${base}/SHA256SUMS`, member: `${name}/etcd` };
    },
  },
  'kube-apiserver': kubernetes('kube-apiserver', 'kubernetes-server', ['linux']),
  'kube-scheduler': kubernetes('kube-scheduler', 'kubernetes-server', ['linux']),
  'kube-controller-manager': kubernetes('kube-controller-manager', 'kubernetes-server', ['linux']),
  kubelet: kubernetes('kubelet', 'kubernetes-node', ['linux']),
  'kube-proxy': kubernetes('kube-proxy', 'kubernetes-node', ['linux']),
  containerd: debianOnly('containerd', 'bin/containerd'),
  'containerd-shim-runc-v2': debianOnly('containerd', 'bin/containerd-shim-runc-v2'),
  ctr: debianOnly('containerd', 'bin/ctr'),
  runc: debianOnly('runc', 'sbin/runc'),
  // Under names of their own, as another program on PATH may have theirs.
  'cni-ptp': cni('ptp'),
  'cni-host-local': cni('host-local'),
  'cni-loopback': cni('loopback'),
  'cni-portmap': cni('portmap'),
  'busybox-static': debianOnly('busybox-static', 'bin/busybox'),
  'xtables-nft-multi': debianOnly('iptables', 'sbin/xtables-nft-multi', {
    libraries: ['libxtables12', 'libmnl0', 'libnftnl11', 'libnetfilter-conntrack3', 'libnfnetlink0'],
    env: { XTABLES_LIBDIR: 'xtables' },
  }),
  openssl: condaOnly('openssl'),
  kustomize: {
    conda: 'kustomize',
    release(os, arch) {
      const base = 'https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv5.7.1';
      const url = `${base}/kustomize_v5.7.1_${os}_${arch}.tar.gz`;
      return { url, checksumUrl: `${base}/checksums.txt`, member: 'kustomize' };
    },
  },
} satisfies Record<string, Source>;

export interface Program extends Source {
  readonly name: string;
}

export function condaPackages(wanted: readonly Source[]): string[] {
  return [...new Set(wanted.flatMap(({ conda, along }) => [conda ?? [], along ?? []].flat()))];
}
