/** A project's own build of a program. */
export interface Release {
  readonly url: string;
  /** Holds a bare SHA-256, or lines as `sha256sum` prints them. */
  readonly checksumUrl: string;
  /** Where the program is in the archive. Absent when the download is the program itself. */
  readonly member?: string;
}

export interface Source {
  /** The conda-forge package. It also names the cache folder, so a new version is installed afresh. */
  readonly conda?: string;
  /** For a program that conda-forge lacks: the Debian packages that may hold it. The first that exists is taken. */
  readonly debian?: readonly string[];
  /** It loads shared libraries from its conda environment. */
  readonly needsLibraries?: boolean;
  /** It is a script for the Python of its conda environment. */
  readonly isPython?: boolean;
  /** Further conda-forge packages, whose libraries are kept with it. */
  readonly along?: readonly string[];
  /** Takes Go's names for the system and the architecture. Gives nothing where the project has no build. */
  release(os: string, arch: string): Release | undefined;
}

function kubernetes(program: string, conda: string, systems: readonly string[]): Source {
  return {
    conda: `${conda}=1.34`,
    release(os, arch) {
      const url = `https://dl.k8s.io/release/v1.34.3/bin/${os}/${arch}/${program}`;
      return systems.includes(os) ? { url, checksumUrl: `${url}.sha256` } : undefined;
    },
  };
}

const condaOnly = (conda: string): Source => ({ conda, needsLibraries: true, release: () => undefined });

const known = {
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
  kubectl: kubernetes('kubectl', 'kubernetes-client', ['linux', 'darwin']),
  helm: {
    conda: 'kubernetes-helm',
    release(os, arch) {
      const url = `https://get.helm.sh/helm-v3.19.0-${os}-${arch}.tar.gz`;
      return { url, checksumUrl: `${url}.sha256sum`, member: `${os}-${arch}/helm` };
    },
  },
  kustomize: {
    conda: 'kustomize',
    release(os, arch) {
      const base = 'https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv5.7.1';
      const url = `${base}/kustomize_v5.7.1_${os}_${arch}.tar.gz`;
      return { url, checksumUrl: `${base}/checksums.txt`, member: 'kustomize' };
    },
  },
  actionlint: {
    conda: 'actionlint',
    release(os, arch) {
      const base = 'https://github.com/rhysd/actionlint/releases/download/v1.7.7/actionlint_1.7.7';
      return {
        url: `${base}_${os}_${arch}.tar.gz`,
        checksumUrl: `${base}_checksums.txt`,
        member: 'actionlint',
      };
    },
  },
  lua: { conda: 'lua', needsLibraries: true, release: () => undefined },
  openssl: condaOnly('openssl'),
  ssh: condaOnly('openssh'),
  'ssh-keygen': condaOnly('openssh'),
  // With nss_wrapper, root can run it as a user that the machine does not have.
  sshd: { ...condaOnly('openssh'), along: process.platform === 'linux' ? ['nss_wrapper'] : [] },
  gpg: condaOnly('gnupg'),
  'gpg-agent': condaOnly('gnupg'),
  'gpg-connect-agent': condaOnly('gnupg'),
  moto_server: { ...condaOnly('moto=5.1'), isPython: true, along: ['flask', 'flask-cors'] },
  promtool: {
    debian: ['promtool', 'prometheus'],
    release(os, arch) {
      const base = 'https://github.com/prometheus/prometheus/releases/download/v2.42.0';
      const name = `prometheus-2.42.0.${os}-${arch}`;
      return {
        url: `${base}/${name}.tar.gz`,
        checksumUrl: `${base}/sha256sums.txt`,
        member: `${name}/promtool`,
      };
    },
  },
} satisfies Record<string, Source>;

export type Program = keyof typeof known;
export const sources: Readonly<Record<Program, Source>> = known;
export const programs = Object.keys(known) as readonly Program[];

export function condaPackages(wanted: readonly Program[]): string[] {
  return [
    ...new Set(
      wanted.flatMap((program) => [sources[program].conda ?? [], sources[program].along ?? []].flat()),
    ),
  ];
}
