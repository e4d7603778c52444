// Builds dist/ for `npm pack` and for an install from Git: afresh, and with only the types that users reach.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import path from 'node:path';

// npm also runs this after installing the project's own dependencies. After `npm ci`, the script that needs
// dist/ builds it. In the clone of a Git dependency, npm is about to run this again to pack it.
const { npm_config_local_prefix: project, npm_command: command, _PACOTE_NO_PREPARE_: isClone } = process.env;
if (project === process.cwd() && (command === 'ci' || isClone)) process.exit();

// With --global, npm passes the flag on to the clone, which then gets no development packages.
if (!existsSync('node_modules/typescript')) {
  console.error(
    'error: poolwright cannot be built without its development packages. In a clone, run `npm ci && npm pack`, and install the tarball.',
  );
  process.exit(1);
}

const { entries, reachedDeclarations } = await import('./entries.js');

rmSync('dist', { recursive: true, force: true });
// `npm run check` checks the types. To do so again would double the time that an install takes.
const build = spawnSync('tsc --noCheck', { stdio: 'inherit', shell: true });
if (build.status !== 0) process.exit(build.status ?? 1);

const reached = reachedDeclarations(Object.values(entries), (file) => readFileSync(file, 'utf8'));
for (const name of readdirSync('dist', { recursive: true })) {
  const file = path.resolve('dist', name);
  if (file.endsWith('.d.ts') && !reached.has(file)) rmSync(file);
}
