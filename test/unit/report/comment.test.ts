import assert from 'node:assert/strict';
import { commentMarkdown } from '../../../operator/report/comment.js';
import { commentLimit } from '../../../operator/report/markdown.js';
import { planMarkdown } from '../../../operator/report/plan-markdown.js';
import { replayMarkdown } from '../../../operator/report/replay/markdown.js';
import { replaySchema } from '../../../operator/report/replay/schema.js';
import { busyReplay } from '../../support/replays.js';
import { plan } from './plan.js';

describe('a comment with replays', () => {
  it("has one cluster's replay below its plan, with no name", () => {
    assert.equal(
      commentMarkdown([{ name: 'a', plan: plan({}) }], [{ name: 'a', replay: busyReplay() }]),
      `${planMarkdown(plan({}))}\n---\n\n${replayMarkdown(busyReplay())}`,
    );
  });

  it('fits the limit with any number of large plans and replays, and counts the replays that it leaves out', () => {
    const names = Array.from({ length: 12 }, (_, index) => `${index}${'語'.repeat(500)}`);
    const replay = busyReplay(names);
    const changes = Array.from({ length: 10 }, () => ({ field: names[0], after: 1 }));
    const pools = names.map((name) => ({ name, templateHash: '', changes }));
    for (const length of [1, 3, 40]) {
      const clusters = Array.from({ length }, (_, index) => ({
        name: `c${index}`,
        plan: plan({ pools }),
        replay,
      }));
      const comment = commentMarkdown(clusters, clusters);
      const size = Buffer.byteLength(comment);
      assert.ok(size <= commentLimit && size > commentLimit / 2, `${size} bytes for ${length}`);
      const leftOut = Number(/and (\d+) more replays/.exec(comment)?.[1] ?? 0);
      assert.equal(comment.match(/^### Over these/gm).length + leftOut, length);
    }
  });

  it('takes from JSON only figures for what it writes outside code', () => {
    const { trace, after, whatIfs } = busyReplay();
    assert.deepEqual(replaySchema.parse(busyReplay()), busyReplay());
    for (const forged of [
      { trace: { ...trace, events: '@all' } },
      { after: { ...after, evictions: '@all' } },
      { whatIfs: { ...whatIfs, seed: '@all' } },
    ])
      assert.equal(replaySchema.safeParse({ ...busyReplay(), ...forged }).success, false);
  });
});
