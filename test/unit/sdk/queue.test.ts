import assert from 'node:assert/strict';
import { Queue } from '../../../operator/sdk/queue.js';
import { VirtualClock } from '../../../operator/testing/virtual-clock.js';

function setUp(work = async () => undefined, options = {}) {
  const clock = new VirtualClock(0);
  const runs = [];
  const queue = new Queue({
    clock,
    concurrency: 2,
    work(key) {
      runs.push(`${key}@${clock.now()}`);
      return work(key, clock);
    },
    ...options,
  });
  queue.start();
  return { clock, runs, queue };
}
const slowly = (_, clock) => clock.sleep(100);
const failing = () => Promise.reject(new Error('no'));

describe('the work queue', () => {
  it('runs a key once for a burst of additions', async () => {
    const { queue, clock, runs } = setUp();
    for (const key of 'aaba') queue.add(key);
    await clock.advance(1000);
    assert.deepEqual(runs, ['a@0', 'b@0']);
  });

  it('runs a key with news before routine ones, and each only once', async () => {
    const { queue, clock, runs } = setUp(slowly, { concurrency: 1 });
    for (const key of 'abc') queue.addRoutine(key);
    queue.add('c');
    queue.add('d');
    await clock.advance(1000);
    assert.deepEqual(runs, ['c@0', 'd@100', 'a@200', 'b@300']);
  });

  it('gives a routine key its turn amid constant news', async () => {
    const { queue, clock, runs } = setUp(slowly, { concurrency: 1 });
    queue.addRoutine('routine');
    for (let news = 0; news < 20; news++) queue.add(`news${news}`);
    await clock.advance(5000);
    assert.deepEqual([runs.length, runs[7]], [21, 'routine@700']);
  });

  it('gives additions during a run exactly one more run, after it', async () => {
    const { queue, clock, runs } = setUp(slowly);
    queue.add('a');
    await clock.advance(10);
    queue.add('a');
    queue.add('a');
    await clock.advance(1000);
    assert.deepEqual(runs, ['a@0', 'a@100']);
  });

  it('keeps to its concurrency, in order of arrival', async () => {
    const { queue, clock, runs } = setUp(slowly);
    for (const key of 'abcde') queue.add(key);
    await clock.advance(1000);
    assert.deepEqual(runs, ['a@0', 'b@0', 'c@100', 'd@100', 'e@200']);
  });

  it('lets the earlier of two times win', async () => {
    const { queue, clock, runs } = setUp();
    for (const delay of [500, 200, 900]) queue.add('a', delay);
    await clock.advance(2000);
    assert.deepEqual(runs, ['a@200']);
  });

  it('keeps a delayed addition made during a run', async () => {
    const { queue, clock, runs } = setUp(slowly);
    queue.add('a');
    await clock.advance(10);
    queue.add('a', 500);
    await clock.advance(2000);
    assert.deepEqual(runs, ['a@0', 'a@510']);
  });

  it('doubles the wait after each failure, and starts over after a success', async () => {
    const { queue, clock, runs } = setUp(async () => (runs.length === 4 ? 1000 : failing()));
    queue.add('a');
    await clock.advance(3000);
    assert.deepEqual(runs, ['a@0', 'a@250', 'a@750', 'a@1750', 'a@2750', 'a@3000']);
  });

  it('never gives up, and waits five minutes at most', async () => {
    const { queue, clock, runs } = setUp(failing);
    queue.add('a');
    await clock.advance(3_600_000);
    const before = runs.length;
    await clock.advance(3_000_000);
    assert.equal(runs.length - before, 10);
  });

  it('lets a change cut a backoff short, unless told to hold it', async () => {
    for (const [holdBackoff, second] of [
      [false, 'a@10'],
      [true, 'a@250'],
    ]) {
      const { queue, clock, runs } = setUp(failing, { holdBackoff });
      queue.add('a');
      await clock.advance(10);
      queue.add('a');
      await clock.advance(245);
      assert.deepEqual(runs, ['a@0', second]);
    }
  });

  it('lets I/O through while a key keeps adding itself', async () => {
    const { queue, runs } = setUp(async () => void (runs.length < 10_000 && queue.add('a')));
    queue.add('a');
    await new Promise(setImmediate);
    await queue.stop();
    assert.ok(runs.length > 0 && runs.length < 10_000);
  });

  it('on stop waits for running work, starts no more and leaves no timer', async () => {
    const { queue, clock, runs } = setUp((_, clock) => clock.sleep(100).then(() => 5));
    for (const key of 'abc') queue.add(key);
    queue.add('d', 5000);
    await clock.advance(10);
    const stopped = queue.stop().then(() => clock.now());
    await clock.advance(200);
    assert.equal(await stopped, 100);
    assert.deepEqual(runs, ['a@0', 'b@0']);
    assert.equal(clock.pending, 0);
  });
});
