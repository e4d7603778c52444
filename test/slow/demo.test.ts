import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { connect, Node } from '../../operator/sdk/index.js';
import { bin, startCli, useFolders } from '../support/cli.js';
import { eventually } from '../support/control-plane.js';
import { findPrograms } from '../support/programs.js';

describe('the demo', function () {
  this.timeout(15 * 60_000);
  const folder = useFolders();
  const started: ReturnType<typeof startCli>[] = [];
  before(() => findPrograms(['etcd', 'kube-apiserver', 'kube-scheduler', 'kube-controller-manager'], {}));
  after(() => Promise.all(started.map((each) => each.stop())));

  function start(flags: string[] = [], nodeArgs: string[] = []) {
    const temporary = folder();
    const demo = startCli(['demo', ...flags], { cwd: folder(), env: { TMPDIR: temporary }, nodeArgs });
    started.push(demo);
    async function printed(text: RegExp) {
      await eventually(() => demo.child.exitCode !== null || text.test(demo.output.stdout), {
        timeout: 300_000,
      });
      assert.match(demo.output.stdout, text, demo.output.stdout + demo.output.stderr);
      return demo.output.stdout;
    }
    return { ...demo, printed, leftovers: () => readdirSync(temporary) };
  }

  it('tells the story from a commit to a finished roll and a halted one, as the cluster has it', async () => {
    const demo = start(['--keep']);
    const story = await demo.printed(/changes the pools\.\n/);
    const [, , git = '', deploy = '', plan = '', roll = '', mistake = ''] = story.split(/^\d\. /m);
    const fleet = (scene: string) =>
      [...scene.matchAll(/^ +(\S+) +\S+ +(local-\w) +(\d+Gi) +([0-9a-f]{7}) +\$/gm)].map(
        ([, name, zone, disk, commit]) => ({ name, zone, disk, commit }),
      );
    const commitOf = (scene: string) => /applied ([0-9a-f]{7})/.exec(scene)?.[1];
    const [before, after] = [fleet(deploy), fleet(roll)];

    assert.match(git, /Pool general is Ready, with 0 nodes/);
    assert.match(deploy, /9 pods Ready and 3 volumes bound on \d nodes, for \$[\d.]+ a month/);
    assert.equal(new Set(before.map(({ zone }) => zone)).size, 3);
    for (const { disk, commit } of before) assert.deepEqual([disk, commit], ['20Gi', commitOf(git)]);

    assert.match(plan, new RegExp(`Plan: 2 workloads restarted, ${before.length} nodes replaced`));
    assert.match(plan, /template\.disks\[0\]\.size: 20Gi → 30Gi/);
    assert.doesNotMatch(plan, /Blocked|Unschedulable|Warnings/);

    for (const { disk, commit } of after) assert.deepEqual([disk, commit], ['30Gi', commitOf(roll)]);
    for (const { name } of before) {
      const order = `to replace ${name}[^]*? (\\S+) joined[^]*? \\1 is open[^]* ${name} is draining[^]* ${name} is gone`;
      assert.match(roll, new RegExp(order));
    }
    assert.equal(
      /for (\$[\d.]+) a month/.exec(roll)?.[1],
      /Cost a month: \S+ → (\$\d+\.\d\d)/.exec(plan)?.[1],
    );
    assert.match(roll, /9 pods Ready and 3 volumes bound[^]*web 5 of 6/);

    const last = fleet(mistake);
    assert.match(mistake, /Halted: .*keeps crashing[^]*git revert HEAD[^]*Current/);
    assert.ok(last.filter(({ name }) => after.some((node) => node.name === name)).length >= after.length - 1);
    assert.match(mistake, /9 pods Ready and 3 volumes bound[^]*web 5 of 6/);
    assert.match(mistake, new RegExp(`commit ${commitOf(mistake)}.*\\n +Failed \\(PodsFail\\)`));

    const client = await connect({ kubeconfig: /export KUBECONFIG='?([^'\n]+)/.exec(story)![1]! });
    const nodes = await client.list(Node).finally(() => client.close());
    assert.deepEqual(nodes.map(({ metadata }) => metadata.name).sort(), last.map(({ name }) => name).sort());

    const { code, stderr } = await demo.stop('SIGINT');
    assert.deepEqual([code, stderr, demo.leftovers()], [0, '', []]);
  });

  it('exits 0 by itself without --keep, and leaves no file behind', async () => {
    // The test above has played every scene, so this demo is cut to its first.
    const scenes = new URL('commands/demo/scenes.js', pathToFileURL(bin)).href;
    const cut = `(await import(${JSON.stringify(scenes)})).scenes.length = 1;`;
    const plain = start([], ['--import', `data:text/javascript,${encodeURIComponent(cut)}`]);
    await plain.printed(/Done in /);
    const { code, stderr } = await plain.ended;
    assert.deepEqual([code, stderr, plain.leftovers()], [0, '', []]);
  });

  it('stops halfway on Ctrl-C, and leaves no file behind', async () => {
    const demo = start();
    await demo.printed(/Installing the resources/);
    const { code, stderr } = await demo.stop('SIGINT');
    assert.deepEqual([code, stderr, demo.leftovers()], [130, '', []]);
  });
});
