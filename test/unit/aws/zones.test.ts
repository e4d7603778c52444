import assert from 'node:assert/strict';
import { forecast } from '../../../operator/planner/index.js';
import { deployment, pool, template, World } from '../../support/world/index.js';
import { awsBlock } from './connection.js';

describe("the zones of a template's subnets", () => {
  it('bound a preview for as long as the selectors stay the same', () => {
    const live = { ...template('default', { aws: awsBlock }), status: { zones: ['local-c'] } };
    const world = new World().apply(live, pool(), deployment('web', 1, { cpu: '1' })).run('10m');
    const zonesAfter = (spec) =>
      forecast(world.snapshot, { pools: [pool()], templates: [template('default', spec)] }).launch.map(
        ({ zone }) => zone,
      );
    assert.deepEqual(zonesAfter({ aws: awsBlock, disks: [{ size: '30Gi' }] }), ['local-c']);
    assert.deepEqual(zonesAfter({ aws: { ...awsBlock, subnets: [{ id: 'subnet-1' }] } }), ['local-a']);
  });
});
