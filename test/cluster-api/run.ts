// npm run test:cluster-api. With POOLWRIGHT_CLUSTER_API_DIR it runs the real core manager, whose webhook server listens
// on every address, and so does that in a network namespace that has loopback alone. Further arguments go to mocha.
import { spawnSync } from 'node:child_process';
import { findPrograms } from '../support/programs.js';
import { realFolder } from './core.js';

const rest = process.argv.slice(2);
const mocha = [
  'npx',
  'mocha',
  ...(rest.length > 0 ? rest : ['--parallel', '--jobs', '3', 'test/cluster-api']),
];
// Nothing can be installed from inside.
await findPrograms(
  ['etcd', 'kube-apiserver', 'kube-scheduler', 'kube-controller-manager', 'kubectl', 'helm'],
  { onProgress: console.error },
);
const script = 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"';
const asRoot = process.getuid() === 0 ? [] : ['--map-root-user'];
const [program, ...args] = realFolder
  ? ['unshare', '--net', ...asRoot, 'sh', '-c', script, 'sh', ...mocha]
  : mocha;
const { status, error } = spawnSync(program, args, { stdio: 'inherit' });
if (error) console.error(`error: ${program} cannot be run (${error.code}).`);
process.exit(status ?? 1);
