// The story, in order. Each scene leaves the cluster settled, and every name and figure in it is read back.
import { defaultNamespace, GitSource } from '../../../../crds/index.js';
import { readManifests, readObjects } from '../../../../gitops/load/index.js';
import { preview } from '../../../preview/index.js';
import { historyLines } from '../../../report/history-text.js';
import { cyan, dim, green, red, yellow, type Line } from '../../../report/lines.js';
import { planLines } from '../../../report/plan-text.js';
import { count } from '../../../report/words.js';
import { historyOf } from '../../../rollout/index.js';
import { busyboxImage } from '../../../sandbox/index.js';
import {
  Deployment,
  PodDisruptionBudget,
  StatefulSet,
  StorageClass,
  type Kind,
  type KubeObject,
} from '../../../sdk/index.js';
import { packagePath } from '../../package-path.js';
import { readCluster } from '../../read/live-cluster.js';
import { readRollout } from '../../read/pools.js';
import { fleetLines, withCommentary } from './commentary.js';
import type { Repo } from './repo.js';
import { command, say, shortCommit, until, type Scene, type Stage } from './stage.js';

const sourceName = 'pools';
const branch = 'larger-disks';
const workloadKinds: readonly Kind[] = [StorageClass, Deployment, StatefulSet, PodDisruptionBudget];

async function synced(stage: Stage): Promise<void> {
  const { repo, view } = stage;
  const commit = await repo.git('rev-parse', 'main');
  await until(
    stage,
    'the commit to be applied',
    () => view.sources.get(sourceName)?.status?.lastAppliedCommit === commit,
  );
  const objects =
    view.sources.get(sourceName)?.status?.inventory?.map(({ kind, name }) => `${kind} ${name}`) ?? [];
  say([green('✓ '), 'The operator applied ', yellow(shortCommit(commit)), `: ${objects.join(', ')}`]);
}

const followGit: Scene = {
  title: 'Keep the pools in Git',
  async play(stage) {
    const { client, repo, view } = stage;
    if (stage.machines === 'real') {
      // On a busy host a kubelet can take longer than the example allows, which would halt a good roll.
      await repo.edit('general.yaml', 'timeout: 30s', 'timeout: 3m');
      await repo.commit('Give real machines longer to start');
    }
    const files = (await repo.git('ls-files')).split('\n');
    say([`A GitSource points the cluster at a repository with ${files.join(' and ')}.`]);
    await client.create(GitSource, {
      metadata: { name: sourceName },
      spec: { url: repo.dir, interval: '1s' },
    });
    await synced(stage);
    const ready = (): ReturnType<typeof view.pools.list> =>
      view.pools
        .list()
        .filter(({ status }) => status?.conditions?.some((c) => c.type === 'Ready' && c.status === 'True'));
    await until(stage, 'the pool to be Ready', () => ready().length > 0);
    for (const { metadata, status } of ready())
      say([green('✓ '), `Pool ${metadata.name} is Ready, with ${count(status?.nodes ?? 0, 'node')}`]);
  },
};

function runOnBusybox(object: KubeObject): void {
  const command = ['sh', '-c', 'trap exit TERM; httpd -p 8080; sleep 2147483647 & wait'];
  const readinessProbe = { tcpSocket: { port: 8080 }, periodSeconds: 1 };
  for (const container of (object as { spec?: Partial<Deployment['spec']> }).spec?.template?.spec
    ?.containers ?? [])
    Object.assign(container, { image: busyboxImage, command, readinessProbe });
}

const deploy: Scene = {
  title: 'Deploy, and nodes arrive',
  async play(stage) {
    const { client, view } = stage;
    say(command('kubectl apply -f examples/workloads'));
    const objects = (await readObjects(packagePath('examples/workloads'))) as unknown as KubeObject[];
    if (stage.machines === 'real') {
      say([`These nodes reach no registry, so each container runs a web server from ${busyboxImage}.`]);
      for (const object of objects) runOnBusybox(object);
    }
    await withCommentary(stage, async () => {
      for (const kind of workloadKinds)
        for (const object of objects.filter((each) => each.kind === kind.kind))
          await client.apply(kind, object);
      const owners = objects.filter(({ kind }) => kind === Deployment.kind || kind === StatefulSet.kind);
      await until(stage, 'the workloads to appear', () => view.workloads().length === owners.length);
      const wanted = view
        .workloads()
        .map(({ kind, name, replicas }) => `${kind} ${name} wants ${count(replicas, 'pod')}`);
      say(
        [`${wanted.join(', and ')}.`],
        ['Both must spread over zones, and the StatefulSet needs volumes.'],
        [],
      );
      await until(stage, 'the pods to be Ready', () => view.isSettled());
    });
    say([], ...fleetLines(view));
  },
};

function diffLine(text: string): Line {
  return [text.startsWith('+') ? green(text) : text.startsWith('-') ? red(text) : dim(text)];
}

async function diffLines(repo: Repo, from: string, to: string): Promise<Line[]> {
  const diff = (await repo.git('diff', '--unified=2', from, to)).split('\n');
  const hunk = diff.slice(diff.findIndex((line) => line.startsWith('@@')) + 1);
  return [command(`git diff ${from} ${to}`), ...hunk.map(diffLine)];
}

/** Runs `work` with commentary, then shows the fleet and how low the workloads fell meanwhile. */
async function underWatch(stage: Stage, work: () => Promise<void>): Promise<void> {
  const { view } = stage;
  const fewest = new Map<string, number>();
  const stop = view.onChange(() => {
    for (const { name, ready } of view.workloads())
      fewest.set(name, Math.min(ready, fewest.get(name) ?? ready));
  });
  await withCommentary(stage, work).finally(stop);
  const lows = view
    .workloads()
    .map(({ name, replicas }) => `${name} ${fewest.get(name) ?? replicas} of ${replicas}`);
  say([], ...fleetLines(view), ['The fewest Ready pods at any moment: ', cyan(lows.join(', ')), '.']);
}

const allIn = ({ view }: Stage, phase: string): boolean =>
  view.pools.list().every(({ status }) => status?.phase === phase);

const propose: Scene = {
  title: 'Propose larger disks, and see the plan first',
  async play({ client, repo }) {
    await repo.git('checkout', '-b', branch);
    await repo.edit('template.yaml', 'size: 20Gi', 'size: 30Gi');
    await repo.commit('Give nodes larger disks');
    say(...(await diffLines(repo, 'main', branch)), [], command('poolwright plan .'));
    const [proposal, loaded] = [await readManifests(repo.dir), await readCluster(client, defaultNamespace)];
    say(...planLines(preview({ proposal, loaded, now: Date.now() })));
  },
};

const merge: Scene = {
  title: 'Merge, and the pool rolls',
  async play(stage) {
    const { repo, view } = stage;
    const before = new Set(view.machines().map(({ name }) => name));
    say(command(`git merge ${branch}`));
    await repo.git('checkout', 'main');
    await repo.git('merge', '--ff-only', branch);
    await underWatch(stage, async () => {
      await synced(stage);
      say(['Each replacement opens before its predecessor drains. The first is a canary.'], []);
      const replaced = (): boolean => view.machines().every(({ name }) => !before.has(name));
      await until(stage, 'the roll to end', () => replaced() && allIn(stage, 'Current') && view.isSettled());
    });
  },
};

const mistake: Scene = {
  title: 'Merge a mistake: one canary fails, and the roll halts',
  async play(stage) {
    const { client, repo, view } = stage;
    await repo.edit('template.yaml', '  disks:', "  userData: 'fault: PodsFail'\n  disks:");
    await repo.commit('Change the boot script');
    say(
      ...(await diffLines(repo, 'HEAD~', 'HEAD')),
      ['Machines with this boot script join and look healthy, and every pod on them crashes.'],
      [],
    );
    await underWatch(stage, async () => {
      await synced(stage);
      await until(stage, 'the roll to halt', () => allIn(stage, 'Halted'));
      say([], command('git revert HEAD'));
      await repo.git('revert', '--no-edit', 'HEAD');
      await synced(stage);
      await until(stage, 'the pool to recover', () => allIn(stage, 'Current') && view.isSettled());
    });
    for (const { metadata } of view.pools.list()) {
      const history = historyOf(await readRollout(client, metadata.name, defaultNamespace));
      say([], command(`poolwright rollout history ${metadata.name}`), ...historyLines(history));
    }
  },
};

export const scenes: readonly Scene[] = [followGit, deploy, propose, merge, mistake];
