// The runbook's commands that wait, as written, through real kubectl.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { delimiter, dirname } from 'node:path';
import { promisify } from 'node:util';
import { GitSource, NodePool, NodeTemplate } from '../../crds/index.js';
import { LocalMachine } from '../../operator/cloud/local/index.js';
import { Deployment } from '../../operator/sdk/index.js';
import { callCli } from '../support/call-cli.js';
import { storyPool, storyTemplate, workload } from '../support/objects/stories.js';
import { patience, useOperator } from '../support/operator.js';
import { findPrograms } from '../support/programs.js';

/** The first block of commands under that heading. */
function stepsOf(heading: string) {
  const section = readFileSync('docs/runbook.md', 'utf8')
    .split(/^## /m)
    .find((text) => text.startsWith(`${heading}\n`));
  assert.ok(section, `the runbook has no section ${heading}`);
  return /```sh\n([^]*?)```/.exec(section)![1]!;
}

/** With no time to wait, kubectl looks once. */
const impatient = (steps: string) => steps.replace(/--timeout \w+/g, '--timeout 0');

describe('the runbook', function () {
  this.timeout(patience);
  const rig = useOperator();
  let kubectl: string;
  before(async function () {
    this.timeout(15 * 60_000); // The first run on a machine installs kubectl.
    ({ kubectl } = await findPrograms(['kubectl']));
  });
  function run(steps: string) {
    const { kubeconfig } = rig.sandbox;
    const PATH = dirname(kubectl) + delimiter + process.env.PATH;
    const env = { PATH, HOME: `${kubeconfig}.home`, KUBECONFIG: kubeconfig };
    return promisify(execFile)('sh', ['-ec', steps], { env });
  }
  const unmet = { stderr: /condition not met/ };

  it('waits for Orphan on the live pool, whose removal then keeps the machines', async () => {
    const steps = stepsOf('Removing a pool and keeping its machines');
    await rig.commit({ 'template.yaml': [storyTemplate('general')], 'pool.yaml': [storyPool('general')] });
    await rig.client.create(Deployment, workload('general'));
    const [{ spec }] = await rig.running('general', 1);

    // The source polls once an hour, so the cluster has this commit only after rig.sync().
    rig.repo.commit({ 'pool.yaml': JSON.stringify(storyPool('general', { deletionPolicy: 'Orphan' })) });
    await assert.rejects(run(impatient(steps)), unmet);
    await Promise.all([run(steps), rig.sync()]);

    await rig.commit({ 'pool.yaml': null });
    await rig.gone(NodePool, 'general');
    const machine = await rig.client.get(LocalMachine, spec.nodeName);
    assert.deepEqual([machine.metadata.name, machine.metadata.deletionTimestamp], [spec.nodeName, undefined]);
    assert.equal((await rig.running('general', 1))[0].spec.nodeName, spec.nodeName);
  });

  it('takes the deletion of a pool back', async () => {
    await rig.client.create(NodeTemplate, storyTemplate('mistake') as never);
    await rig.client.create(NodePool, storyPool('mistake') as never);
    await rig.client.create(Deployment, workload('mistake'));
    const [pod] = await rig.running('mistake', 1);
    await rig.client.delete(NodePool, 'mistake');
    for (const line of stepsOf('A pool was deleted by mistake').trim().split('\n')) {
      const [, ...args] = line.replace('general', 'mistake').match(/"[^"]*"|\S+/g);
      const { code, stderr } = await callCli([...args, '--kubeconfig', rig.sandbox.kubeconfig]);
      assert.equal(code, 0, stderr);
    }
    await rig.poolHas('mistake', 'Ready');
    assert.equal((await rig.running('mistake', 1))[0].metadata.uid, pod.metadata.uid);
  });

  it('edits a pool while Git is down only once the operator has suspended the sync', async () => {
    const steps = stepsOf('Git is down');
    const limits = async () => (await rig.client.get(NodePool, 'general')).spec.limits;
    await rig.commit({ 'template.yaml': [storyTemplate('general')], 'pool.yaml': [storyPool('general')] });
    await rig.sync('FetchFailed', `${rig.repo.url}-gone`);

    await rig.stop();
    await assert.rejects(run(impatient(steps)), unmet);
    assert.equal(await limits(), undefined);
    await rig.start();
    await run(steps);
    assert.deepEqual(await limits(), { cpu: 128 });

    // The reason left by an earlier suspension proves nothing about a sync that began since.
    await rig.stop();
    await rig.client.patch(GitSource, 'pools', { spec: { suspend: false } });
    await assert.rejects(run(impatient(steps)), unmet);
  });
});
