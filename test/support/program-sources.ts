// The programs that only tests run, and where each comes from. The sandbox's own installer fetches them.
import { existsSync } from 'node:fs';
import { cp, rename, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { quoted } from '../../operator/sandbox/programs/cache.js';
import {
  condaOnly,
  kubernetes,
  type Source,
  sources as sandboxSources,
} from '../../operator/sandbox/programs/sources.js';

/** For a package whose programs start others from ../libexec. */
const withHelpers = (conda: string): Source => ({
  ...condaOnly(conda),
  async complete(environment, home) {
    const helpers = path.join(environment, 'libexec');
    if (existsSync(helpers)) await cp(helpers, path.join(home, 'libexec'), { recursive: true });
  },
});

/** A Python script's first line names the environment's interpreter, which is removed after the install. */
async function keepPython(environment: string, home: string, name: string) {
  const script = path.join(home, 'bin', name);
  const python = path.join(home, 'bin', 'python');
  await cp(path.join(environment, 'bin', 'python'), python, { dereference: true });
  await rename(script, `${script}.py`);
  await writeFile(script, `#!/bin/sh\nexec ${quoted(python)} ${quoted(`${script}.py`)} "$@"\n`, {
    mode: 0o755,
  });
}

const ofPrometheus = (program: string): Source => ({
  debian: { packages: [...new Set([program, 'prometheus'])], file: `bin/${program}` },
  release(os, arch) {
    const base = 'https://github.com/prometheus/prometheus/releases/download/v2.42.0';
    const name = `prometheus-2.42.0.${os}-${arch}`;
    return {
      url: `${base}/${name}.tar.gz`,
      checksumUrl: `${base}/sha256sums.txt`,
      member: `${name}/${program}`,
    };
  },
});

export const sources = {
  ...sandboxSources,
  kubectl: kubernetes('kubectl', 'kubernetes-client', ['linux', 'darwin']),
  helm: {
    conda: 'kubernetes-helm',
    release(os, arch) {
      const url = `https://get.helm.sh/helm-v3.19.0-${os}-${arch}.tar.gz`;
      return { url, checksumUrl: `${url}.sha256sum`, member: `${os}-${arch}/helm` };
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
  lua: condaOnly('lua'),
  'redis-server': condaOnly('redis-server'),
  ssh: withHelpers('openssh'),
  'ssh-keygen': withHelpers('openssh'),
  // With nss_wrapper, root can run it as a user that the machine does not have.
  sshd: { ...withHelpers('openssh'), along: process.platform === 'linux' ? ['nss_wrapper'] : [] },
  gpg: withHelpers('gnupg'),
  'gpg-agent': withHelpers('gnupg'),
  'gpg-connect-agent': withHelpers('gnupg'),
  moto_server: { ...condaOnly('moto=5.1'), complete: keepPython, along: ['flask', 'flask-cors'] },
  promtool: ofPrometheus('promtool'),
  prometheus: ofPrometheus('prometheus'),
} satisfies Record<string, Source>;

export type ProgramName = keyof typeof sources;
