import assert from 'node:assert/strict';
import { resolve } from 'node:path';
import { problemsIn } from '../../support/compile.js';

describe("the SDK's types", () => {
  it('infer what inference.ts pins, and refuse what it marks', () => {
    assert.equal(problemsIn([resolve('test/integration/sdk/inference.ts')]), '');
  });
});
