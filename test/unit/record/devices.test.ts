import assert from 'node:assert/strict';
import { localCatalog } from '../../../operator/cloud/local/catalog.js';
import { replaySide } from '../../../operator/replay/index.js';
import { parseTrace } from '../../../operator/replay/trace/index.js';
import * as o from '../../support/objects/index.js';
import { object, ownedBy, pod, Rig, secret, workload } from './support.js';

describe('the lines for devices', () => {
  const config = [{ opaque: { driver: o.gpuDriver, parameters: { token: secret } } }];
  const spec = { devices: { ...o.claimSpec([o.wants(1, o.atLeast('20Gi'))]).devices, config } };
  const shared = o.allocated(object('ResourceClaim', 'shared', { spec }), 'node-1', [0]);
  const claiming = (name, replicas, options) =>
    workload('Deployment', name, { spec: { replicas, template: { spec: options } } });

  it("hold no allocation, no driver's configuration and no pod's own claim", () => {
    const rig = new Rig(shared, ownedBy(pod('p'), object('ResourceClaim', 'own', { spec })));
    assert.deepEqual(rig.take(), ['apply ResourceClaim/a/shared']);
    assert.doesNotMatch(rig.text, new RegExp(`${secret}|node-1`));
  });

  it('replay with a device for each claim', () => {
    const rig = new Rig(
      object('DeviceClass', 'gpu', { spec: { ...o.deviceClass().spec, config } }),
      object('ResourceClaimTemplate', 'one', { spec: { spec } }),
      shared,
      claiming('train', 3, o.claimingFrom('one')),
      claiming('serve', 2, o.claiming('shared')),
    );
    rig.take(0);
    rig.take(3600);
    const { series } = replaySide({
      trace: parseTrace('trace.jsonl', rig.text),
      catalog: localCatalog,
      objects: [o.template(), o.pool()],
      whatIfs: { bootSeconds: 60, podStartSeconds: 0, interruptionRate: 0, seed: 1 },
    });
    assert.deepEqual([series.at(-1).nodes, series.at(-1).pendingPods], [4, 0]);
    assert.doesNotMatch(rig.text, new RegExp(secret));
  });
});
