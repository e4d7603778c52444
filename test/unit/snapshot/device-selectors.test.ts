import assert from 'node:assert/strict';
import { deviceSelector } from '../../../operator/snapshot/devices/selector.js';

const device = {
  id: 'd/p/0',
  driver: 'd.example',
  attributes: {
    model: { string: 'NVIDIA A100' },
    index: { int: 3 },
    mig: { bool: false },
    cuda: { version: '8.0.0' },
    'resource.kubernetes.io/pcieRoot': { string: 'pci0' },
  },
  capacity: { memory: { value: '40Gi' } },
};
const own = "device.attributes['d.example']";
const memory = "device.capacity['d.example'].memory";

describe('a device selector', () => {
  const cases = [
    [`device.driver == 'd.example' && !${own}.mig`, true],
    [`${memory}.isGreaterThan(quantity('40G')) && ${memory} == quantity('40960Mi')`, true],
    [`${memory}.compareTo(quantity('80Gi')) >= 0`, false],
    [`${own}.cuda.isLessThan(semver('10.0.0')) && ${own}.cuda.major() == 8`, true],
    [`${own}.model.matches('(?i)^nvidia a1')`, true],
    [`${own}.model.lowerAscii().contains('h100')`, false],
    [`has(${own}.model) && !has(${own}.other) && !has(device.attributes['none'].model)`, true],
    [`'none' in device.attributes || 'x' in device.attributes['none']`, false],
    [`${own}.?other.orValue('x') == 'x'`, true],
    [`cel.bind(own, ${own}, own.index in [1, 3] && own.index - (2 - 1) == 2)`, true],
    [`['A100', 'H100'].exists(it, ${own}.model.endsWith(it))`, true],
    ["device.attributes['resource.kubernetes.io'].pcieRoot == 'pci0'", true],
  ];
  for (const [expression, selected] of cases)
    it(`gives ${selected} for ${expression}`, () => {
      const { fault, test } = deviceSelector(expression);
      assert.deepEqual([fault, test(device)], [undefined, selected]);
    });

  it('says why it fails on a device', () => {
    assert.match(deviceSelector(`${own}.other == 1`).test(device), /other/);
    assert.match(deviceSelector(`${own}.model`).test(device), /neither true nor false/);
  });

  it('is not evaluated if it is broken, unknown or too costly', () => {
    const list = `[${Array.from({ length: 30 }, (_, index) => index).join()}]`;
    const doubling = Array.from({ length: 30 }, (_, at) => `cel.bind(v${at + 1}, v${at} + v${at}, `).join('');
    const faults = [
      ['device.driver ==', /./],
      ["sets.contains(['a'], ['a'])", /sets/],
      [`${list}.all(a, ${list}.all(b, ${list}.all(c, a + b + c >= 0)))`, /too costly/],
      [`cel.bind(v0, 'x', ${doubling}v30 == ''${')'.repeat(31)}`, /too costly/],
      [`device.driver.matches('${'a{1000}'.repeat(500)}')`, /too costly/],
      ['device.driver.matches(device.driver)', /not a literal/],
      [`${'('.repeat(4000)}true${')'.repeat(4000)}`, /./],
    ];
    for (const [expression, fault] of faults)
      assert.match(deviceSelector(expression).fault ?? '', fault, expression.slice(0, 60));
  });

  it('matches a pattern that would hang a backtracking engine', () => {
    const long = { ...device, attributes: { model: { string: `${'a'.repeat(63)}!` } } };
    assert.equal(deviceSelector(`${own}.model.matches('^(a+)+$')`).test(long), false);
  });
});
