import assert from 'node:assert/strict';
import { objection } from '../../scripts/layers.js';

const check = (file, target) => objection(`operator/${file}.js`, `operator/${target}.js`);

describe('the layer rule', () => {
  it('lets a folder of the planner import those below it, and none above', () => {
    assert.equal(check('planner/disruption/move', 'planner/fleet/pools'), undefined);
    assert.match(check('planner/fleet/pools', 'planner/disruption/move'), /above it/);
    assert.match(check('planner/status/explain', 'planner/plan'), /above it/);
  });

  it('refuses a new loose file in the planner', () => {
    assert.match(check('planner/plan', 'planner/helpers'), /helpers.js is in no part/);
  });

  it("keeps other code to the planner's entry file", () => {
    assert.equal(check('cli/program', 'planner/index'), undefined);
    assert.match(check('cli/program', 'planner/fleet/pools'), /may not import/);
  });
});
