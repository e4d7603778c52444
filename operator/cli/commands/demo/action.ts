import { setMaxListeners } from 'node:events';
import { existsSync, rmSync } from 'node:fs';
import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { defaultNamespace, formatDuration } from '../../../../crds/index.js';
import { untilAborted } from '../../../controllers/shared/jobs.js';
import { bold, dim, green } from '../../../report/lines.js';
import { startSandbox, type Sandbox } from '../../../sandbox/index.js';
import { connect, Operator, type Client } from '../../../sdk/index.js';
import { createLog } from '../../log.js';
import { createOperator } from '../../operator.js';
import { print } from '../../output.js';
import { packagePath } from '../../package-path.js';
import { shellWord } from '../../shell.js';
import { stopSignal } from '../../signals.js';
import { Repo } from './repo.js';
import { scenes } from './scenes.js';
import { command, heading, say } from './stage.js';
import { View } from './view.js';

export interface DemoOptions {
  readonly keep?: boolean;
  readonly machines: 'simulated' | 'real';
}

export async function demo(options: DemoOptions): Promise<void> {
  const stopping = stopSignal();
  const dir = await mkdtemp(join(tmpdir(), 'poolwright-demo-'));
  // On exit, so that a closed pipe or a second Ctrl-C leaves nothing either.
  const removeFiles = (): void => rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  process.on('exit', removeFiles);
  try {
    await perform(dir, options, stopping);
  } catch (cause) {
    if (stopping.aborted) return void (process.exitCode = stopping.reason as number);
    // Without the control plane's folder nothing has started, so there are no logs to keep.
    if (!existsSync(join(dir, 'control-plane'))) throw cause;
    process.off('exit', removeFiles);
    throw new Error(`${(cause as Error).message}\nThe demo's logs are in ${dir}.`, { cause });
  }
}

async function perform(
  dir: string,
  { keep = false, machines }: DemoOptions,
  stopping: AbortSignal,
): Promise<void> {
  const start = performance.now();
  print([[bold('poolwright'), ': node capacity for Kubernetes, changed by pull request']]);
  heading(1, 'Start a cluster');
  const repo = await Repo.create(join(dir, 'pools'), packagePath('examples/pools'));
  const log = createLog('info', join(dir, 'operator.log'));

  const ending = new AbortController();
  const { signal } = ending;
  setMaxListeners(0, signal);
  const end = (reason?: unknown): void => ending.abort(reason);
  void untilAborted(stopping).then(end);
  const running: Promise<void>[] = [];
  let sandbox: Sandbox | undefined;
  let operatorClient: Client | undefined;
  try {
    sandbox = await startSandbox({ dir, machines, signal, log, onProgress: (text) => say([dim(text)]) });
    void sandbox.failed.then(end);
    const { kubeconfig } = sandbox;
    const client = sandbox.client.with({ signal });
    operatorClient = await connect({ kubeconfig });
    const settings = { log, namespace: defaultNamespace, gitCacheDir: join(dir, 'git'), allowLocalGit: true };
    const watcher = new Operator({ name: 'demo', client, log });
    const view = new View(watcher);
    const operators = [watcher, createOperator({ ...settings, client: operatorClient })];
    running.push(...operators.map((each) => each.run(signal).catch(end)));
    await Promise.all(operators.map(({ ready }) => ready));
    const { gitVersion } = await client.request<{ gitVersion: string }>({ path: '/version' });
    say([
      green('✓ '),
      `Kubernetes ${gitVersion} and the operator are running. ${machines === 'real' ? 'Each machine will be a real kubelet.' : 'Only the machines are simulated.'}`,
    ]);

    for (const [index, scene] of scenes.entries()) {
      heading(index + 2, scene.title);
      await scene.play({ client, repo, view, signal, machines });
    }
    const done = [green('Done'), ` in ${formatDuration(performance.now() - start)}. `];
    if (!keep) {
      const again = `npm start -- ${machines === 'real' ? '--machines real ' : ''}--keep`;
      print([[], [...done, 'To explore the cluster afterwards, add --keep: ', bold(again)]]);
      return;
    }

    print([[], [...done, 'The cluster stays up until Ctrl-C. In another terminal:'], []]);
    say(
      command(`export KUBECONFIG=${shellWord(kubeconfig)}`),
      command('kubectl get poolwright,nodes,pods'),
      command('kubectl scale deployment web --replicas 20'),
    );
    say([], [`A commit to main in ${repo.dir} changes the pools.`]);
    await untilAborted(signal);
    if (!stopping.aborted) signal.throwIfAborted();
  } catch (error) {
    // The first failure is the cause. What it interrupted is not.
    throw signal.aborted ? signal.reason : error;
  } finally {
    end();
    await Promise.all(running);
    operatorClient?.close();
    await sandbox?.stop();
  }
}
