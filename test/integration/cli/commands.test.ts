import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { blueprintOf, labels, NodePool, NodeTemplate, resources, templateHash } from '../../../crds/index.js';
import { offeringLabels } from '../../../operator/cloud/planning/index.js';
import { parseObjects } from '../../../gitops/load/index.js';
import { createProgram } from '../../../operator/cli/program.js';
import { localCatalog } from '../../../operator/cloud/local/index.js';
import { callCli } from '../../support/call-cli.js';
import { runCli, startCli, useFolders, type CliOptions } from '../../support/cli.js';
import { forbidding } from '../../support/forbidding.js';
import { pod, pool, template } from '../../support/objects/index.js';

const list = (...items: object[]) => JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
const poolSpec = { templateRef: { name: 'default' }, consolidation: { policy: 'Never' } };
const pools = (size: string) => list(template('default', { disks: [{ size }] }), pool('general', poolSpec));
const webPod = (name: string, cpu: string, nodeName?: string) =>
  pod(name, {
    cpu,
    nodeName,
    metadata: { ownerReferences: [{ kind: 'ReplicaSet', name: 'web', controller: true }] },
    status: nodeName && { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] },
  });
const node = {
  apiVersion: 'v1',
  kind: 'Node',
  metadata: {
    name: 'old',
    creationTimestamp: '2026-01-01T00:00:00Z',
    labels: {
      ...offeringLabels(localCatalog.instanceTypes[0]!, { zone: 'local-a', capacityType: 'on-demand' }),
      [labels.pool]: 'general',
      [labels.templateHash]: templateHash(
        blueprintOf(NodePool.spec.parse(poolSpec), NodeTemplate.spec.parse({})),
      ),
    },
  },
  status: {
    allocatable: { cpu: '2', memory: '8Gi', pods: '30' },
    conditions: [{ type: 'Ready', status: 'True' }],
  },
};

describe('the command line', () => {
  const folder = useFolders();
  let cwd: string;
  before(() => {
    cwd = folder({
      'before.json': pools('20Gi'),
      'after.json': pools('30Gi'),
      'typo.yaml':
        'apiVersion: poolwright.dev/v1\nkind: NodeTemplate\nmetadata: {name: a}\nspec: {disk: []}\n',
      'nothing/README.md': '',
      'nodes.json': list(node),
      'pods.json': list(webPod('web', '1', 'old')),
      'big.json': list(webPod('big', '900')),
      'bad.json': list(webPod('evil\u001b[2J', 'lots')),
      'many.json': list(...Array.from({ length: 400 }, (_, n) => webPod(`web-${n}`, '15'))),
      'catalog.json': JSON.stringify(localCatalog),
      'dear.json': JSON.stringify(localCatalog, (key, value) => (key === 'price' ? 9 : value)),
    });
  });
  const cli = (line: string) => callCli(line.split(' '), { cwd });
  const spawned = (line: string, options?: CliOptions) => runCli(line.split(' '), { cwd, ...options });
  const cluster = '--snapshot nodes.json pods.json --catalog catalog.json';

  it('documents every command and flag, and has examples that use only real flags', () => {
    const page = readFileSync('docs/commands.md', 'utf8');
    for (const command of createProgram().commands.flatMap((each) => [each, ...each.commands])) {
      let help = '';
      command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
      const examples = help.split(/\nExamples?:\n/)[1] ?? '';
      assert.ok(examples.includes(`${command.parent.name()} ${command.name()}`), command.name());
      const flags = command.options.flatMap(({ long, short }) => [long, short]);
      for (const [flag] of examples.replace(/\|.*/g, '').matchAll(/(?<= )-[-a-z]+/g))
        assert.ok(flags.includes(flag), flag);
      for (const { long, short } of command.options)
        assert.ok(page.includes(long!) || page.includes(`\`${short} `), long);
    }
  });

  it('loads neither AWS code nor a cluster client for help or for an offline plan', async () => {
    const without = (names: string) => ({ nodeArgs: forbidding(new RegExp(names)) });
    const io = '@aws-sdk|@smithy|client-node|sdk/index|pino';
    assert.match(
      (await spawned('--help', without(`${io}|simple-git|aws(?!/provider[.]js)|zod|/action[.]js`))).stdout,
      /^Usage: poolwright/,
    );
    assert.match((await spawned(`plan after.json ${cluster}`, without(io))).stdout, /^Plan: /);
    assert.match((await spawned('crds', without('zod'))).stderr, /loaded zod/);
  });

  it('prints the CRDs', async () => {
    const { stdout } = await cli('crds');
    assert.deepEqual(
      parseObjects({ path: '', bytes: Buffer.from(stdout) }),
      resources.map((each) => each.crd()),
    );
  });

  it('plans a roll from snapshot files, and names the field that forces it', async () => {
    const { code, stdout, stderr } = await spawned(
      `plan - ${cluster} --base-path before.json --detailed-exitcode`,
      { input: pools('30Gi') },
    );
    assert.deepEqual([code, stderr], [2, '']);
    assert.match(
      stdout,
      /^Plan: 1 workload restarted, 1 node replaced, 0 added, 0 removed\. Cost a month: \$73\.00 → \$58\.40 \(-\$14\.60\)\. 1 warning\.\n/,
    );
    assert.match(stdout, /template\.disks\[0\]\.size: 20Gi → 30Gi/);
  });

  for (const command of ['catalog --cloud local', 'snapshot --from nodes.json --now 2026-12-01T12:00:00Z'])
    it(`takes - for standard output, and replaces no link, in ${command} --file`, async () => {
      const [name] = command.split(' ');
      const { stdout } = await cli(command);
      assert.ok(JSON.parse(stdout).kind);
      assert.equal((await cli(`${command} --file -`)).stdout, stdout);
      symlinkSync(`${name}.target`, join(cwd, `${name}.link`));
      await cli(`${command} --file ${name}.link`);
      assert.equal(readFileSync(join(cwd, `${name}.target`), 'utf8'), stdout);
      assert.match(
        (await cli(`${command} --file no/such`)).stderr,
        /no\/such: cannot be written \(ENOENT\); name/,
      );
    });

  it('exits 2 only when asked to and when something changes', async () => {
    const runs = await Promise.all([
      cli(`plan before.json ${cluster} --detailed-exitcode`),
      cli('plan --snapshot nodes.json after.json'),
    ]);
    assert.deepEqual(
      runs.map(({ code }) => code),
      [0, 0],
    );
  });

  it("takes --catalog, else the snapshot's, else the local one with a warning", async () => {
    const priced = async (flags: string) => {
      const { cost, warnings } = JSON.parse(
        (await cli(`plan before.json -o json --snapshot nodes.json ${flags}`)).stdout,
      );
      return [cost.before, warnings.some(({ reason }: { reason: string }) => reason === 'DefaultCatalog')];
    };
    const results = await Promise.all(
      ['dear.json --catalog catalog.json', '--snapshot dear.json', 'pods.json'].map(priced),
    );
    assert.deepEqual(results, [
      [0.1, false],
      [9, false],
      [0.1, true],
    ]);
  });

  it('names the pools that would roll when there is no cluster at all', async () => {
    const { code, stdout } = await cli('plan after.json --base-path before.json');
    assert.equal(code, 0);
    assert.match(stdout, /^Plan: 1 pool would roll\. No cluster was read/);
    assert.match(stdout, /general rolls, because of\n +template\.disks\[0\]\.size: 20Gi → 30Gi/);
  });

  it('explains a pod and a node', async () => {
    const [big, old] = await Promise.all([
      cli('explain pod/default/big --snapshot big.json catalog.json --pools after.json'),
      cli(`explain node/old ${cluster} --pools after.json -o json`),
    ]);
    assert.match(big.stdout, /default\/big[^]*general[^]*cpu[^]*Fix: /);
    assert.match(JSON.parse(old.stdout).subject, /old/);
  });

  it('explains what a pool has learned, from which node, and how to make it forget', async () => {
    const { stdout } = await cli(`explain pool/general ${cluster} --pools before.json`);
    assert.match(
      stdout,
      /learned: new \S+ nodes will have .* of memory \(.* more than expected\).*; seen on old/,
    );
    assert.match(stdout, /to forget: run `poolwright rollout retry general`/);
  });

  it('answers bad input with exit 1, the cause and no stack trace', async () => {
    const cases = {
      'plan typo.yaml': /^typo.yaml:4:8: unknown field spec.disk; did you mean "disks"\?\n$/,
      'plan --snapshot nodes.json': /missing required argument 'path'/,
      'plan nothing': /^nothing: holds no NodePool/,
      'plan after.json --snapshot bad.json':
        /^bad.json: Pod default\/evil\\u001b\[2J: .*"lots" is not a quantity/,
      'plan after.json --catalog pods.json': /^pods.json: holds no objects of kind Catalog/,
      'plan after.json --now 2026-02-30T00:00:00Z': /--now is .* give a time/,
      'plan after.json --kubeconfig absent': /Cannot read the kubeconfig absent/,
      'plan after.json --snapshot nodes.json --context prod': /cannot be used with/,
      'plan - --snapshot -': /only once/,
      'explain pod/web': /give pod\/NAMESPACE\/NAME/,
      [`explain pod/default/webb ${cluster}`]: /did you mean "default\/web"/,
      [`explain pool/generl ${cluster} --pools after.json`]: /no pool "generl"; did you mean "general"/,
      [`explain pool/general ${cluster}`]: /give --pools/,
      'run --cloud local --steer=maybe': /Give true or false/,
      'run --cloud local --metrics-port :8080': /Give a port/,
      'run --cloud local --bind-address 127.0.0.1:80': /Give an IP address/,
      'run --cloud local --leader-elect-lease-duration 15': /Give whole seconds/,
      'run --cloud local': /No cluster is configured/,
    };
    for (const [line, message] of Object.entries(cases)) {
      // Once its flags are accepted, `run` takes over the signals of its process.
      const { code, stdout, stderr } = await (line === 'run --cloud local' ? spawned : cli)(line);
      assert.deepEqual([code, stdout], [1, ''], line);
      assert.match(stderr, message);
      assert.doesNotMatch(stderr, /^\s+at /m);
    }
  });

  it('gives a slow reader all of a large plan, and ends quietly when the reader leaves', async () => {
    const start = () =>
      startCli('plan after.json --snapshot many.json catalog.json -o json --detailed-exitcode'.split(' '), {
        cwd,
      });
    const [slow, leaving] = [start(), start()];
    leaving.child.stdout.destroy();
    await once(slow.child.stdout, 'data');
    slow.child.stdout.pause();
    await sleep(200);
    slow.child.stdout.resume();
    assert.equal(JSON.parse((await slow.ended).stdout).launch.length, 400);
    assert.deepEqual(await leaving.ended, { code: 2, stdout: '', stderr: '' });
  });
});
