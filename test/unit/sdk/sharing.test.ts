import assert from 'node:assert/strict';
import fc from 'fast-check';
import { freeze, shareParts } from '../../../operator/sdk/sharing.js';

describe('sharing parts of cached objects', () => {
  it('never changes what a value says, and finds equality exactly when the JSON is equal', () => {
    const { json } = fc.letrec((tie) => ({
      json: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom(null, 0, '0', ''),
        fc.array(tie('json'), { maxLength: 2 }),
        fc.dictionary(fc.constantFrom('a', 'b', '0', '__proto__'), tie('json'), { maxKeys: 2 }),
      ),
    }));
    const text = json.map((value) => JSON.stringify(value));
    fc.assert(
      fc.property(text, text, (one, other) => {
        for (const modelText of [other, one]) {
          const value = JSON.parse(one);
          assert.equal(shareParts(value, freeze(JSON.parse(modelText))), one === modelText);
          assert.deepEqual(value, JSON.parse(one));
          assert.equal(JSON.stringify(value), one);
        }
      }),
      { seed: 1, numRuns: 2000 },
    );
  });

  it('tells apart what only looks alike', () => {
    const [value, model] = [
      { order: { a: 1, b: 2 }, list: [], map: new Map([[1, 2]]), date: new Date(1) },
      { order: { b: 2, a: 1 }, list: {}, map: new Map(), date: new Date(2) },
    ];
    shareParts(value, freeze(model));
    for (const key in value) assert.notEqual(value[key], model[key]);
  });

  it('copes with a frozen value, and with one that holds itself', () => {
    assert.ok(shareParts(freeze({ a: [1] }), freeze({ a: [1] })));
    const loop = () => {
      const value = {};
      return Object.assign(value, { value });
    };
    assert.ok(!shareParts(loop(), freeze(loop())));
  });
});
