import { execFileSync, fork } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const pathOf = (file) => fileURLToPath(new URL(`operators/${file}`, import.meta.url));

/** Ours is first. */
export const contestants = [
  { name: 'poolwright', file: 'poolwright.js' },
  { name: 'client-node', file: 'client-node.js' },
  { name: 'client-node-keep-alive', file: 'client-node.js', flags: ['--keep-alive'] },
  { name: 'fluent-client', file: 'fluent/operator.js' },
];

export function installPeers() {
  if (existsSync(pathOf('fluent/node_modules/.package-lock.json'))) return;
  execFileSync('npm', ['ci', '--ignore-scripts'], { cwd: pathOf('fluent'), stdio: ['ignore', 2, 2] });
}

/** Runs one in a plain Node process, which ends with this one at the latest. */
export function launch({ name, file, flags = [] }, kubeconfig, namespace) {
  const child = fork(pathOf(file), [namespace, ...flags], {
    execArgv: ['--expose-gc'],
    env: { KUBECONFIG: kubeconfig },
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
  });
  let errors = '';
  child.stderr.on('data', (text) => (errors = (errors + text).slice(-2000)));
  const closed = once(child, 'close');
  const ended = closed.then(([code, signal]) => {
    throw new Error(`The operator on ${name} ended with ${signal ?? code}:\n${errors}`);
  });
  ended.catch(() => undefined);
  /** Waits for `work`, and fails if the operator ends first. */
  const during = (work) => Promise.race([work, ended]);
  return {
    name,
    namespace,
    during,
    signal: (signal) => child.kill(signal),
    async report() {
      child.send('report');
      return (await during(once(child, 'message')))[0];
    },
    async stop() {
      child.kill('SIGKILL');
      await closed;
    },
  };
}
