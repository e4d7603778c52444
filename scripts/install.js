// Lets `npm start` and `npm test` work in a fresh clone: installs when the lockfile is newer than the tree.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';

const changedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) {
  const install = spawnSync('npm ci --include=dev', { stdio: 'inherit', shell: true });
  process.exitCode = install.status ?? 1;
}
