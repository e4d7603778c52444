import assert from 'node:assert/strict';
import { deleting, ended, job, ownedBy, patched, pod, ran, recording, Rig } from './support.js';

describe('the lines for Jobs', () => {
  const report = job('report', { parallelism: 2, completions: 4 });
  const attempt = (from: number, to: number, phase?: string) =>
    ran(ownedBy(report, pod(`p${from}-${to}`)), from, to, phase);

  it('give the mean of the pods that succeeded, even those that are gone, to the first line too', () => {
    const rig = recording(report);
    const early = attempt(10, 30);
    rig.put(early).remove(early).take(40);
    assert.deepEqual(rig.put(attempt(30, 35, 'Failed'), attempt(40, 100), ended(report, 0, 100)).take(100), [
      'apply Job/a/report for 40',
    ]);
    assert.deepEqual(
      rig.events.map(({ at, runsFor }) => [at, runsFor]),
      [
        [0, 40],
        [100, 40],
      ],
    );
  });

  it('give the run time, and no delete, when a TTL deletes it at once', () => {
    const [done, only] = [ended(report, 0, 50), attempt(20, 50)];
    const rig = recording(report).put(only, done, deleting(done)).remove(done, only);
    assert.deepEqual([...rig.take(50), ...rig.restart().take()], ['apply Job/a/report for 30']);
  });

  it('do not run its finished pod again when that is orphaned', () => {
    const orphan = ran(pod('p', { spec: { restartPolicy: 'Never' } }), 0, 30);
    const rig = recording(report).put(ownedBy(report, orphan), ended(report, 0, 30));
    rig.take(30);
    assert.deepEqual(
      [...rig.put(orphan, deleting(orphan)).remove(report).take(40), ...rig.restart().take()],
      [],
    );
  });

  it('give what remains of one that was under way, across a restart too', () => {
    const withSucceeded = (succeeded: number) => patched(report, { status: { succeeded } });
    const rig = recording(withSucceeded(2), attempt(-90, -50), attempt(-90, -40));
    assert.deepEqual(rig.put(withSucceeded(3), attempt(-50, 10)).restart().take(20), []);
    assert.deepEqual(rig.put(attempt(-40, 30), ended(withSucceeded(4), -90, 30)).take(30), [
      'apply Job/a/report for 20',
    ]);
    assert.deepEqual(
      rig.events.map(({ apply }) => apply.spec.completions),
      [2, 2],
    );
  });

  it('leave out one that had finished before the start', () => {
    assert.deepEqual(new Rig(ended(report, -50, -10), attempt(-50, -10)).take(), []);
  });

  it('hold one that began and ended while the watch was lost', () => {
    assert.deepEqual(
      recording()
        .put(ended(report, 5, 25), attempt(10, 25))
        .take(60),
      ['apply Job/a/report for 15'],
    );
  });

  it('follow a suspension, even one that was lifted while the recorder was down', () => {
    const rig = recording(report);
    assert.deepEqual(rig.put(patched(report, { spec: { suspend: true } })).take(5), ['apply Job/a/report']);
    rig
      .kill()
      .put(ended(report, 50, 70), attempt(50, 70))
      .restart()
      .take(90);
    assert.deepEqual(
      rig.events.map(({ apply, runsFor }) => [apply.spec.suspend, runsFor]),
      [
        [undefined, 20],
        [true, 20],
        [undefined, 20],
      ],
    );
  });

  it("use the Job's own times if its pods went while the recorder was down", () => {
    assert.deepEqual(
      recording(report)
        .kill()
        .put(ended(report, 0, 100))
        .restart()
        .take(500),
      ['apply Job/a/report for 50'],
    );
  });

  it('delete one that went unfinished, or unseen', () => {
    assert.deepEqual(recording(report).remove(report).take(9), ['delete Job/a/report']);
    assert.deepEqual(recording(report).kill().remove(report).restart().take(9), ['delete Job/a/report']);
  });

  it("share a failed Job's attempts among its completions", () => {
    const rig = recording(report).put(
      attempt(0, 30, 'Failed'),
      attempt(40, 90, 'Failed'),
      ended(report, 0, 90, 'Failed'),
    );
    assert.deepEqual(rig.take(90), ['apply Job/a/report for 20']);
  });

  it('delete one that failed with no pod known to have run, for good', () => {
    const rig = recording(report).put(ended(report, 0, 90, 'Failed'));
    assert.deepEqual(rig.take(90), ['delete Job/a/report']);
    assert.deepEqual(rig.put(attempt(0, 91, 'Failed')).take(91), []);
  });

  it('finish one, and then delete it, when its name is used again at once', () => {
    const rig = recording(report).put(attempt(0, 30), ended(report, 0, 30), job('report'));
    assert.deepEqual(rig.take(30), [
      'apply Job/a/report for 30',
      'delete Job/a/report',
      'apply Job/a/report',
    ]);
    assert.equal(rig.events.at(-1).runsFor, undefined);
  });

  it('give no Job the run time of a later one of its name', () => {
    const rig = recording(report)
      .kill()
      .put(ended(job('report'), 20, 30));
    assert.deepEqual(rig.restart().take(60), ['delete Job/a/report']);
  });
});
