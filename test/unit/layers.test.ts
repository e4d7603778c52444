import assert from 'node:assert/strict';
import { objection } from '../../scripts/layers.js';

const check = (file, target) => objection(`operator/${file}.js`, `operator/${target}.js`);

describe('the layer rule', () => {
  it('lets a folder of the planner import those below it, and none above', () => {
    assert.equal(check('planner/disruption/move', 'planner/fleet/pools'), undefined);
    assert.match(check('planner/fleet/pools', 'planner/disruption/move'), /above it/);
    assert.match(check('planner/status/explain', 'planner/plan'), /above it/);
  });

  it('does the same for the controllers', () => {
    assert.equal(check('controllers/nodeclaim/index', 'controllers/drain/index'), undefined);
    assert.match(check('controllers/shared/caches', 'controllers/planning/batcher'), /above it/);
  });

  it('refuses a new loose file in the planner', () => {
    assert.match(check('planner/plan', 'planner/helpers'), /helpers.js is in no part/);
  });

  it("keeps other code to the planner's entry file", () => {
    assert.equal(check('cli/program', 'planner/index'), undefined);
    assert.match(check('cli/program', 'planner/fleet/pools'), /may not import/);
  });

  it('keeps the library and the command line apart', () => {
    assert.match(check('library/snapshot', 'cli/read/catalog'), /may not import/);
    assert.match(check('cli/program', 'library/snapshot'), /may not import/);
  });

  for (const [folder, file] of [
    ['input', 'catalog'],
    ['preview', 'edits'],
    ['rollout', 'history'],
  ])
    it(`keeps ${folder}/ behind its entry file, and away from flags and clients`, () => {
      assert.equal(check('cli/program', `${folder}/index`), undefined);
      assert.match(check('cli/program', `${folder}/${file}`), /may not import/);
      assert.match(check(`${folder}/${file}`, 'cli/output'), /may not import/);
      assert.match(check(`${folder}/${file}`, 'sdk/index'), /may not import/);
    });

  it('puts gitops/load/ below the rest of gitops/', () => {
    assert.equal(objection('gitops/sync/apply.js', 'gitops/load/index.js'), undefined);
    assert.match(objection('gitops/load/files.js', 'gitops/git/run.js'), /may not import/);
    assert.match(objection('gitops/load/files.js', 'operator/sdk/index.js'), /may not import/);
  });
});
