// npm run test:flux, npm run test:argocd. Both tools listen on fixed ports of every address, so each suite runs in a
// network namespace that has loopback alone. Further arguments go to mocha.
import { spawnSync } from 'node:child_process';
import { findPrograms } from '../support/programs.js';
import { folderOf, tools } from './tools.js';

const [tool, ...rest] = process.argv.slice(2);
try {
  folderOf(tool);
  // Nothing can be installed from inside.
  const cluster = ['etcd', 'kube-apiserver', 'kube-scheduler', 'kube-controller-manager', 'kubectl', 'helm'];
  await findPrograms([...cluster, ...tools[tool].needs], { onProgress: console.error });
} catch (error) {
  console.error(`error: ${error.message}`);
  process.exit(1);
}
const script = 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec npx mocha --bail "$@"';
const asRoot = process.getuid() === 0 ? [] : ['--map-root-user'];
const { status, error } = spawnSync(
  'unshare',
  ['--net', ...asRoot, 'sh', '-c', script, 'sh', `test/delivery/${tool}.test.ts`, ...rest],
  { stdio: 'inherit' },
);
if (error) console.error(`error: unshare cannot be run (${error.code}). Install util-linux.`);
process.exit(status ?? 1);
