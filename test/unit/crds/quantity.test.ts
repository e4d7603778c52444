import assert from 'node:assert/strict';
import fc from 'fast-check';
import {
  amountOf,
  countOf,
  describeAmount,
  formatAmount,
  formatDuration,
  parseDuration,
  parseQuantity,
  QuantityError,
} from '../../../crds/index.js';

const seeded = { seed: 1, numRuns: 300 };

describe('quantities', () => {
  it('reads every suffix as Kubernetes does', () => {
    const values: [string | number, number][] = [
      ['0', 0],
      ['+3', 3],
      ['007', 7],
      ['5.', 5],
      [12, 12],
      [1e21, 1e21],
      ['1k', 1e3],
      ['1M', 1e6],
      ['1G', 1e9],
      ['1T', 1e12],
      ['1P', 1e15],
      ['1E', 1e18],
      ['1Ki', 2 ** 10],
      ['1Mi', 2 ** 20],
      ['1.5Gi', 1.5 * 2 ** 30],
      ['.5Ti', 2 ** 39],
      ['1Pi', 2 ** 50],
      ['1Ei', 2 ** 60],
      ['129e6', 129e6],
      ['1E3', 1000],
      ['1e+3', 1000],
      ['5000e-3', 5],
      ['2000m', 2],
      ['3000000u', 3],
      ['4000000000n', 4],
    ];
    for (const [text, value] of values) assert.equal(amountOf('memory', text), value, String(text));
  });

  it('is exact where floating point is not', () => {
    assert.equal(amountOf('cpu', '1.1'), 1100);
    assert.equal(amountOf('cpu', 4.07), 4070);
    assert.equal(amountOf('cpu', '2.007'), 2007);
    assert.equal(parseQuantity('9007199254740993'), 9007199254740993n * 10n ** 9n);
  });

  it('rounds up, to a millicore or to a whole unit', () => {
    assert.equal(amountOf('cpu', '0.1m'), 1);
    assert.equal(amountOf('cpu', '1000001u'), 1001);
    assert.equal(amountOf('memory', '400m'), 1);
    assert.equal(amountOf('memory', '0.1Ki'), 103);
    assert.equal(parseQuantity('1e-12'), 1n);
  });

  it('refuses what is not a quantity, or is negative', () => {
    for (const text of [
      '',
      ' 1',
      '1 ',
      '1 Gi',
      '1K',
      '1ki',
      '1gi',
      '1mi',
      'Gi',
      '1.2.3',
      '1e',
      '1e1.5',
      '1e3Ki',
      '0x10',
      '1,5',
      '-1',
      '1\n',
      '1e999999',
      '9'.repeat(65),
      NaN,
      Infinity,
    ])
      assert.throws(() => parseQuantity(text), QuantityError, JSON.stringify(text));
  });

  it('suggests the unit that was meant', () => {
    assert.throws(() => parseQuantity('4GB'), /"4GB" is not a quantity; write 4Gi/);
    assert.throws(() => parseQuantity('512 MiB'), /write 512Mi/);
  });

  it('reads back exactly what it prints', () => {
    const amounts = fc.tuple(fc.nat(), fc.nat(20)).map(([count, power]) => count * 2 ** power);
    fc.assert(
      fc.property(fc.constantFrom('cpu', 'memory', 'pods', 'hugepages-2Mi'), amounts, (resource, amount) => {
        assert.equal(amountOf(resource, formatAmount(resource, amount)), amount);
      }),
      seeded,
    );
  });

  it('prints the usual spellings', () => {
    assert.equal(formatAmount('cpu', 1930), '1930m');
    assert.equal(formatAmount('cpu', 2000), '2');
    assert.equal(formatAmount('ephemeral-storage', 30 * 2 ** 30), '30Gi');
    assert.equal(formatAmount('pods', 1024), '1024');
    assert.equal(describeAmount('memory', 18242267924), '17.0Gi');
  });

  it('rounds a percentage of nodes up', () => {
    assert.deepEqual(
      [countOf('10%', 1), countOf('10%', 10), countOf('10%', 11), countOf('7%', 100)],
      [1, 1, 2, 7],
    );
    assert.deepEqual([countOf('0%', 9), countOf('10%', 0), countOf(3, 1), countOf('3', 1)], [0, 0, 3, 3]);
  });
});

describe('durations', () => {
  it('adds up their parts', () => {
    const values = {
      '0': 0,
      '250ms': 250,
      '90s': 90_000,
      '1.1s': 1100,
      '1h30m': 5_400_000,
      '1m1ms': 60_001,
      '30d': 2_592_000_000,
      Never: Infinity,
    };
    for (const [text, value] of Object.entries(values)) assert.equal(parseDuration(text), value, text);
  });

  it('refuses a bare number, a sign, a space and an unknown unit', () => {
    for (const text of ['', '30', '-5m', '5 m', '1w', '5M', 'never', 'm', '1h 30m'])
      assert.throws(() => parseDuration(text), /is not a duration/, text);
  });

  it('prints the two largest units', () => {
    assert.deepEqual([0, 250, 1500, 61_000, 3_600_000, 7_505_000, 90_000_000, Infinity].map(formatDuration), [
      '0s',
      '250ms',
      '1s',
      '1m1s',
      '1h',
      '2h5m',
      '1d1h',
      'Never',
    ]);
  });
});
