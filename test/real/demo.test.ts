import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import path from 'node:path';
import { NodePool } from '../../crds/index.js';
import { LocalMachine } from '../../operator/cloud/local/index.js';
import { connect, Node } from '../../operator/sdk/index.js';
import { startCli, useFolders } from '../support/cli.js';
import { eventually } from '../support/control-plane.js';
import { noTraces, tracesOf } from '../support/host.js';

describe('the demo on real machines', function () {
  this.timeout(20 * 60_000); // The first run on a machine installs the programs.
  let demo: ReturnType<typeof startCli> | undefined;
  // Declared first, so that the demo ends before its folder goes.
  after(() => demo?.stop());
  const folder = useFolders();

  it('rolls real kubelets, halts at a bad commit, and leaves nothing after Ctrl-C', async () => {
    const temporary = folder();
    demo = startCli(['demo', '--machines', 'real', '--keep'], { cwd: folder(), env: { TMPDIR: temporary } });
    const { child, output } = demo;
    await eventually(() => child.exitCode !== null || output.stdout.includes('changes the pools.\n'), {
      timeout: 19 * 60_000,
    });
    assert.equal(child.exitCode, null, output.stdout + output.stderr);
    const [, , , deploy, , roll, mistake] = output.stdout.split(/^\d\. /m);
    // A real disk loses a little to its file system.
    const disks = (scene: string) =>
      new Set(
        [...scene.matchAll(/^ +\S+ +\S+ +local-\w +([\d.]+)Gi /gm)].map(([, size]) => Math.round(+size)),
      );

    assert.match(deploy, /9 pods Ready and 3 volumes bound/);
    assert.deepEqual([deploy, roll, mistake].map(disks), [new Set([20]), new Set([30]), new Set([30])]);
    assert.match(roll, /9 pods Ready and 3 volumes bound[^]*web 5 of 6/);
    assert.match(mistake, /Halted: .*keeps crashing[^]*git revert HEAD[^]*Current[^]*9 pods Ready/);

    const kubeconfig = /export KUBECONFIG='?([^'\n]+)/.exec(output.stdout)![1];
    const client = await connect({ kubeconfig });
    const [nodes, machines, [pool]] = await Promise.all([
      client.list(Node),
      client.list(LocalMachine),
      client.list(NodePool),
    ]).finally(() => client.close());
    assert.ok(nodes.length >= 3);
    for (const { status } of nodes) assert.match(status.nodeInfo.containerRuntimeVersion, /^containerd:/);
    // The example's 30 s would condemn a good template on a busy host.
    assert.equal(pool.spec.startup.timeout, '3m');

    const { code, stderr } = await demo.stop('SIGINT');
    assert.deepEqual([code, stderr, readdirSync(temporary)], [0, '', []]);
    await eventually(() => {
      for (const machine of machines) assert.deepEqual(tracesOf(machine, path.dirname(kubeconfig)), noTraces);
    });
  });
});
