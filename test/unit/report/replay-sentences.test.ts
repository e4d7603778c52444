import assert from 'node:assert/strict';
import type { ReplaySide } from '../../../operator/replay/types.js';
import { alerts, assumptions, headline } from '../../../operator/report/replay/sentences.js';
import { totals } from '../../../operator/report/replay/totals.js';
import { replay, side } from '../../support/replays.js';

const of = (before: Partial<ReplaySide> | undefined, after: Partial<ReplaySide>) =>
  replay({ before: before && side(before), after: side(after) });
const stuck = (...names: string[]) => ({
  unschedulable: names.map((name) => ({ kind: 'Job', name, message: '' })),
});

describe("a replay's headline", () => {
  for (const [before, after, ending] of [
    [
      { cost: 3900, evictions: 500 },
      { cost: 3120, evictions: 300 },
      'cost $3,120 and not $3,900, with 40% fewer evictions',
    ],
    [
      { cost: 3120, evictions: 100 },
      { cost: 3900, evictions: 125 },
      'raised the cost from $3,120 to $3,900, with 25% more evictions',
    ],
    [{ cost: 150 }, { cost: 0.3 }, 'cost $0.30 and not $150.00, with no evictions either way'],
    [
      { cost: 500.2, evictions: 1 },
      { cost: 500.4, evictions: 1 },
      'made no difference: $500 and 1 eviction either way',
    ],
    [{}, {}, 'made no difference: $0.00 and no evictions either way'],
    [
      { cost: 500 },
      { cost: 500, pendingPodSeconds: 60 },
      'left the cost at $500, with no evictions either way',
    ],
    [
      stuck('a'),
      stuck('b'),
      'left the cost at $0.00, with no evictions either way, but left 1 other workload unschedulable',
    ],
    [
      { cost: 200 },
      { cost: 100, ...stuck('a', 'b') },
      'cost $100 and not $200, with no evictions either way, but left 2 workloads unschedulable',
    ],
  ] as const)
    it(`can say that the change would have ${ending}`, () => {
      assert.equal(headline(of(before, after)), `Over these 7 days the change would have ${ending}.`);
    });

  it('gives counts of evictions where a share would mislead', () => {
    for (const [before, after, words] of [
      [0, 5, '5 evictions in place of none'],
      [50, 0, 'no evictions in place of 50'],
      [2, 1, '1 eviction in place of 2'],
      [1000, 1, '1 eviction in place of 1,000'],
      [1000, 1001, '1,001 evictions in place of 1,000'],
      [100, 420, '4.2 times as many evictions'],
    ] as const)
      assert.equal(headline(of({ evictions: before }, { evictions: after })).split(' with ')[1], `${words}.`);
  });

  it('speaks of the pools where there is no base', () => {
    assert.equal(
      headline(of(undefined, { cost: 12.5, evictions: 1200, ...stuck('a') })),
      'Over these 7 days the pools would have cost $12.50, with 1,200 evictions, but left 1 workload unschedulable.',
    );
  });

  it('says so when the dearer side runs more workloads', () => {
    assert.match(
      headline(of({ cost: 100, ...stuck('a') }, { cost: 200 })),
      /to \$200, .*, and run 1 workload that was unschedulable\.$/,
    );
  });

  it("gives the trace's length in a unit that suits it", () => {
    const over = (seconds: number) =>
      headline(replay({ trace: { ...replay().trace, seconds } })).split(' the ')[0];
    assert.deepEqual([1, 90, 3600, 86_400, 216_000].map(over), [
      'Over this second',
      'Over these 90 seconds',
      'Over these 60 minutes',
      'Over these 24 hours',
      'Over these 2.5 days',
    ]);
  });
});

describe("a replay's alerts", () => {
  it('tell of a saving that comes from a lost workload, as the headline does', () => {
    const replay = of({ cost: 20 }, { cost: 1, lost: [{ kind: 'Pod', name: 'a/bare', message: '' }] });
    assert.match(headline(replay), /cost \$1.00 and not \$20.00, .*, but lost 1 workload for good\.$/);
    assert.deepEqual(
      alerts(replay).map(({ fact }) => fact),
      ['After the change, 1 workload would have stopped for good, against none before.'],
    );
  });

  it('tell of unschedulable workloads and killed Jobs on either side', () => {
    const facts = (...sides: Parameters<typeof of>) => alerts(of(...sides)).map(({ fact }) => fact);
    assert.deepEqual(facts({}, {}), []);
    assert.deepEqual(facts(undefined, { jobsKilled: 1 }), ['1 Job pod would have been killed.']);
    assert.deepEqual(facts({ jobsKilled: 2 }, { jobsKilled: 2 }), [
      'With or without the change, 2 Job pods would have been killed.',
    ]);
    assert.deepEqual(facts(stuck('a'), { jobsKilled: 2 }), [
      'After the change, no workload had pods that no pool could take, against 1 before.',
      'After the change, 2 Job pods would have been killed, against none before.',
    ]);
  });
});

describe("a replay's totals", () => {
  it('give each change, and judge it only where less is better', () => {
    const changes = totals(
      of(
        { cost: 10_000, lowerBound: 100, evictions: 10, exposedShare: 0.2 },
        { cost: 10_001, lowerBound: 50, evictions: 0, jobsKilled: 3, exposedShare: 0.25 },
      ),
    ).flatMap(({ key, change, verdict }) => (change ? `${key} ${change} ${verdict}` : []));
    assert.deepEqual(changes, [
      'cost +<0.1% worse',
      'lowerBound -50% undefined',
      'evictions -100% better',
      'jobsKilled +3 worse',
      'exposedShare +5 pt worse',
    ]);
  });

  it('count interruptions, and name the seed, only if the cloud takes machines back', () => {
    const spot = replay({ whatIfs: { ...replay().whatIfs, interruptionRate: 0.05, seed: 7 } });
    assert.deepEqual(
      [replay(), spot].map((each) => totals(each).some(({ key }) => key === 'interruptions')),
      [false, true],
    );
    assert.match(assumptions(spot).join(' '), /takes back 5% of spot machines a day, picked by the seed 7/);
  });
});
