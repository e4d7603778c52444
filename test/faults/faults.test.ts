// Faults on real processes. Each test runs alone too: npm run test:faults -- --grep etcd. SEED moves the kills.
import assert from 'node:assert/strict';
import { renameSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { GitSource, NodeClaim, NodePool } from '../../crds/index.js';
import { LocalMachine } from '../../operator/cloud/local/index.js';
import { Node } from '../../operator/sdk/index.js';
import { mayDo } from '../support/chart.js';
import { runCli } from '../support/cli.js';
import { conditionOf, patience, until } from '../support/operator.js';
import { random } from '../support/workloads/random.js';
import { loseCluster, pools, records, workloads } from './backup.js';
import { useFleet } from './fleet.js';
import { isOpen } from './invariants.js';

const isReplacementOrdered = ({ kind, before, after }) =>
  kind === 'NodeClaim' && !before && after.spec.replaces?.length;
const isDrainBegun = ({ kind, before, after }) =>
  kind === 'Node' && isOpen(before) && after && !isOpen(after);

describe('a fleet under faults', function () {
  this.timeout(5 * patience);
  const fleet = useFleet();
  const eachNodeOnce = () => ({ launched: fleet.replicas, ended: fleet.replicas });

  for (const component of ['kube-apiserver', 'etcd'] as const) {
    it(`finishes a roll through two crashes of ${component}`, async () => {
      const lastWords = fleet.supervise();
      await fleet.roll();
      for (const moment of [isReplacementOrdered, isDrainBegun]) {
        await fleet.journal.next(moment);
        await fleet.controlPlane.halt(component);
        assert.throws(fleet.assertSettled);
        await sleep(2000);
        await fleet.controlPlane.resume(component);
      }
      assert.deepEqual(await fleet.converges(), eachNodeOnce());
      for (const words of lastWords) assert.match(words, /^error: (Lost the Lease|Cannot reach the cluster)/);
    });
  }

  // test/slow/failover.test.ts pauses a leader at rest. This one has a step half carried out.
  it('finishes a roll on the standby while the leader is paused at work, which wakes to change nothing', async () => {
    const leader = fleet.start();
    await leader.says('Became the leader');
    await fleet.start().says('Standing by');
    await fleet.roll();
    // The first is the canary. The second is one of a wave of two.
    await fleet.journal.next(isReplacementOrdered, 2);
    leader.child.kill('SIGSTOP');
    assert.deepEqual(await fleet.converges(), eachNodeOnce());

    const { code, stderr } = await leader.stop('SIGCONT');
    assert.equal(code, 1);
    assert.match(stderr, /\nerror: Lost the Lease/);
    assert.deepEqual(await fleet.converges(), { launched: 0, ended: 0 });
  });

  it('finishes a roll while Git is down, and then takes up the commit that it missed', async () => {
    const reason = async () => conditionOf(await fleet.client.get(GitSource, 'pools'), 'Ready').reason;
    fleet.start();
    await fleet.roll();
    await fleet.journal.next(isReplacementOrdered);
    renameSync(fleet.remote, `${fleet.remote}.down`);
    try {
      await until(async () => assert.equal(await reason(), 'FetchFailed'));
      assert.deepEqual(await fleet.converges(), eachNodeOnce());
      // A new process has no copy of the repository either.
      await fleet.stop();
      await fleet.roll({ announce: false });
      await fleet.start().says('Became the leader');
      await sleep(3000);
      assert.deepEqual([await reason(), fleet.serving()], ['FetchFailed', fleet.replicas]);
    } finally {
      renameSync(`${fleet.remote}.down`, fleet.remote);
    }
    assert.deepEqual(await fleet.converges(), eachNodeOnce());
    assert.equal(await reason(), 'Synced');
  });

  it('keeps serving while the cloud is down, and then finishes the roll', async () => {
    // The local cloud's machines are objects, so without this rule each call to the cloud fails.
    const path = '/apis/rbac.authorization.k8s.io/v1/clusterroles/poolwright';
    const { rules } = await fleet.client.request({ path });
    const allow = (rules) =>
      fleet.client.request({
        method: 'PATCH',
        path,
        contentType: 'application/merge-patch+json',
        body: { rules },
      });
    const outage = async (isFelt: () => Promise<unknown>) => {
      await allow(rules.filter(({ apiGroups }) => !apiGroups.includes(LocalMachine.group)));
      try {
        const listing = { verb: 'list', group: LocalMachine.group, resource: LocalMachine.plural };
        await until(async () => !(await mayDo(fleet, listing)));
        await isFelt();
        await sleep(10_000);
        await until(() => assert.equal(fleet.serving(), fleet.replicas));
        assert.throws(fleet.assertSettled);
      } finally {
        await allow(rules);
      }
    };
    const someClaim = (matches) => until(() => fleet.journal.now(NodeClaim).some(matches));

    const operator = fleet.start();
    await operator.says('Became the leader');
    await outage(async () => {
      await fleet.roll();
      await someClaim((claim) => conditionOf(claim, 'Launched')?.reason === 'CloudError');
    });
    await fleet.journal.next(isDrainBegun);
    await outage(() => someClaim((claim) => claim.metadata.deletionTimestamp));
    assert.deepEqual(await fleet.converges(), eachNodeOnce());
    assert.equal(operator.child.exitCode, null);
  });

  describe('ends no machine in a restore that changes every UID', () => {
    const poolwright = async (...args: string[]) => {
      const { code, stdout, stderr } = await runCli(args, {
        env: { KUBECONFIG: fleet.controlPlane.kubeconfig },
      });
      assert.equal(code, 0, stderr);
      return stdout;
    };
    /** Starts the operator, and gives its first sweep and its first passes time to do harm. */
    const startEarly = async () => {
      await fleet.start().says('Operator started');
      await sleep(5000);
    };
    function restores(title: string, steps: (backup) => Promise<unknown>) {
      it(title, async () => {
        const uids = () =>
          [NodePool, NodeClaim, Node].flatMap(fleet.journal.now).map((it) => it.metadata.uid);
        const [machines, before] = [fleet.machines(), uids()];
        const backup = await loseCluster(fleet.client);
        // The loss is the test's doing.
        await fleet.keptPromises(['noLeakedMachine', 'podBudgetKept', 'noDrainBeforeReplacementOpens']);
        await steps(backup);
        assert.deepEqual(await fleet.converges(['noLeakedMachine']), { launched: 0, ended: 0 });
        assert.deepEqual(fleet.machines(), machines);
        assert.equal(uids().filter((uid) => before.includes(uid)).length, 1, 'Only the foreign node stays.');
      });
    }

    restores('as the runbook has it', async ({ restore, restartKubelets }) => {
      await restore([...records, ...pools, ...workloads]);
      await restore([GitSource], { withStatus: true });
      await poolwright('rollout', 'freeze', '--reason', 'Restore');
      await restartKubelets();
      const plan = JSON.parse(await poolwright('plan', fleet.repo.dir, '-o', 'json'));
      assert.deepEqual([plan.launch, plan.remove], [[], []]);
      fleet.start();
      await until(fleet.assertSettled);
      assert.match(await poolwright('status'), /Restore/);
      await poolwright('rollout', 'unfreeze');
      await sleep(3000);
    });

    restores('with claims that lack their status, and Nodes from the backup', async ({ restore }) => {
      await restore([NodeClaim, ...pools, ...records, GitSource]);
      await restore([Node], { withStatus: true });
      await restore(workloads);
      fleet.start();
    });

    restores('with claims and their status, and the operator ahead of the Nodes', async (backup) => {
      await backup.restore([...records, ...pools, GitSource, ...workloads]);
      await backup.restore([NodeClaim], { withStatus: true });
      await startEarly();
      await backup.restartKubelets();
    });

    restores('with the operator first, then the Nodes, and the pools from Git alone', async (backup) => {
      await startEarly();
      await backup.restartKubelets();
      await backup.restore(workloads);
      await sleep(3000);
      await backup.restore([GitSource]);
    });
  });

  // Last, as it leaves a larger fleet.
  const seed = Number(process.env.SEED ?? 1);
  it(`scales up and rolls through 30 kills of the operator (seed ${seed})`, async () => {
    const { int } = random(seed);
    const isSettled = () => {
      try {
        return (fleet.assertSettled(), true);
      } catch {
        return false;
      }
    };
    // A kubelet writes to Nodes and machines too, so of those only what the operator alone does counts.
    const isOperatorsWrite = ({ kind, before, after }) =>
      kind === 'NodeClaim' ||
      (kind === 'LocalMachine' && !(before && after)) ||
      (kind === 'Node' && before && before.spec.unschedulable !== after?.spec.unschedulable);
    // No Lease, or each process would first wait for that of the last.
    const start = () => fleet.start('--leader-elect=false');

    const seen = [];

    /** Kills each process just after one of its first writes. Gives more work whenever all is done. */
    async function killDuring(kills: number, giveWork: () => Promise<unknown>) {
      let works = 0;
      while (kills > 0) {
        const [writes, delay] = [int(1, 6), int(0, 20)];
        const operator = start();
        let isKilled = false;
        void fleet.journal.next(isOperatorsWrite, writes).then(async () => {
          await sleep(delay);
          await operator.stop('SIGKILL');
          isKilled = true;
        });
        await until(async () => {
          if (!isKilled && isSettled()) await giveWork().then(() => works++);
          return isKilled;
        });
        assert.equal(operator.child.signalCode, 'SIGKILL');
        seen.push(...(await fleet.keptPromises()));
        if (!isSettled()) kills--;
      }
      start();
      await until(fleet.assertSettled);
      await fleet.stop();
      return works;
    }
    const before = fleet.replicas;
    await killDuring(10, () => fleet.scaleUp(2));
    const rolls = await killDuring(20, () => fleet.roll());

    seen.push(...(await fleet.keptPromises()));
    const launches = seen.filter(({ kind, before }) => kind === 'LocalMachine' && !before);
    assert.equal(launches.length, fleet.replicas - before + rolls * fleet.replicas);
    console.log(
      `    from ${before} to ${fleet.replicas} nodes, then ${rolls} rolls: ${launches.length} launches`,
    );
  });
});
