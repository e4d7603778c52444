// `poolwright run --cloud local` in a process of its own, and what it says of itself.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { bin, neutralEnv } from '../../support/cli.js';

const probe = new URL('probe.js', import.meta.url).href;

export async function startOperator(kubeconfig, nodeFlags) {
  const child = fork(bin, ['run', '--cloud', 'local', '--kubeconfig', kubeconfig, '--metrics-port', '0'], {
    execArgv: ['--expose-gc', '--import', probe, ...nodeFlags],
    env: { ...process.env, ...neutralEnv },
    stdio: ['ignore', 'inherit', 'pipe', 'ipc'],
  });
  const closed = once(child, 'close');
  /** Warnings and errors, counted by message. */
  const complaints = new Map();
  let port, lastLine;
  const started = new Promise((resolve) => {
    createInterface(child.stderr).on('line', (line) => {
      lastLine = line;
      const entry = line.startsWith('{') ? JSON.parse(line) : { msg: line };
      if (entry.msg === 'Serving') port = entry.port;
      if (entry.msg === 'Became the leader') resolve();
      if (entry.level !== 'info') complaints.set(entry.msg, (complaints.get(entry.msg) ?? 0) + 1);
    });
  });
  const ended = closed.then(() => Promise.reject(new Error(`The operator ended: ${lastLine}`)));
  const during = (work) => Promise.race([ended, work]);
  await during(started);

  return {
    /** Rejects if the operator ends first, as it does when it loses the lease. */
    during,
    async ask(question) {
      child.send(question);
      return (await during(once(child, 'message')))[0];
    },
    /** Gives the sum of a metric's series. The event loop's figures are for the time since the last scrape. */
    async scrape() {
      const text = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
      return (name) => {
        const series = [...text.matchAll(new RegExp(`^${name}(?:{.*})? (\\S+)$`, 'gm'))];
        if (series.length === 0) throw new Error(`The operator has no metric ${name}.`);
        return series.reduce((sum, [, value]) => sum + Number(value), 0);
      };
    },
    async stop() {
      child.kill();
      await closed;
      for (const [message, count] of complaints)
        console.log(`The operator logged "${message}" ${count} times.`);
    },
  };
}
