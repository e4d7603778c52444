import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { annotations, labels } from '../../../crds/index.js';
import { localCatalog } from '../../../operator/cloud/local/catalog.js';
import { plan } from '../../../operator/planner/index.js';
import { Cluster } from '../../../operator/snapshot/cluster.js';
import { trim } from '../../../operator/snapshot/kinds/index.js';
import { optedIn, released, webPod } from '../../support/workloads/hand-over.js';
import { nodeOf, now, pendingPod, pool, template } from '../../support/objects/index.js';

const planFor = (objects) =>
  plan({
    cluster: Cluster.of([pool(), ...objects].flatMap((object) => trim(object) ?? [])),
    catalog: localCatalog,
    now,
  });
const node = nodeOf(planFor([template(), pendingPod('web-1', { cpu: '500m' })]).launch[0]);
const { name } = node.metadata;
const draining = {
  ...node,
  metadata: { ...node.metadata, annotations: { [annotations.draining]: 'Drifted' } },
};
const during = (...objects) =>
  planFor([template('default', { disks: [{ size: '30Gi' }] }), draining, ...objects]);

const object = (kind, spec, status?) => ({
  kind,
  metadata: { name: 'x', namespace: 'default' },
  spec,
  status,
});
const labelSelector = { matchLabels: { app: 'web' } };
const budget = (spec) =>
  object(
    'PodDisruptionBudget',
    { ...spec, selector: labelSelector },
    { expectedPods: 1, currentHealthy: 1, desiredHealthy: 1, disruptionsAllowed: 0 },
  );
const mounting = (...accessModes) => [
  webPod(name, { volumes: [{ name: 'v', persistentVolumeClaim: { claimName: 'x' } }] }),
  object('PersistentVolumeClaim', { accessModes }),
];
const repelling = (topologyKey) =>
  webPod(name, {
    affinity: {
      podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey, labelSelector }] },
    },
  });
const spreading = (more = {}) =>
  webPod(name, {
    topologySpreadConstraints: [{ topologyKey: labels.zone, maxSkew: 1, labelSelector, ...more }],
  });
const declines = (...objects) =>
  during(optedIn(), ...objects)
    .warnings.filter(({ reason }) => reason === 'HandOverDeclined')
    .map(({ message }) => message)
    .join();

describe('a hand-over, in a plan', () => {
  const stateful = webPod(name);
  stateful.metadata.ownerReferences[0].kind = 'StatefulSet';
  Object.assign(stateful.metadata, { annotations: optedIn().metadata.annotations });
  const ruledOut = {
    'strategy Recreate': [webPod(name), optedIn({ strategy: { type: 'Recreate' } })],
    'claim default/x serves one node': mounting('ReadWriteOnce'),
    'names a disk': [webPod(name, { volumes: [{ name: 'v', awsElasticBlockStore: { volumeID: 'vol-1' } }] })],
    'Service default/x selects': [
      webPod(name),
      object('Service', { selector: { 'pod-template-hash': 'h' } }),
    ],
    'forbids every eviction': [webPod(name), budget({ maxUnavailable: 0 })],
    'required anti-affinity': [repelling(labels.zone)],
    'would count both pods': [spreading()],
    "only a Deployment's pod": [stateful],
  };
  for (const [reason, objects] of Object.entries(ruledOut))
    it(`is declined with "${reason}"`, () => assert.match(declines(...objects), new RegExp(reason)));

  it('is not declined for what two pods can share', () => {
    const harmless = [
      mounting('ReadWriteMany'),
      mounting('ReadOnlyMany'),
      [repelling(labels.hostname)],
      [spreading({ matchLabelKeys: ['pod-template-hash'] })],
      [webPod(name), object('Service', { selector: { app: 'web' } })],
    ];
    for (const objects of harmless) assert.equal(declines(...objects), '');
  });

  it('lifts the block of minAvailable 1, and not that of maxUnavailable 0', () => {
    const spared = (...objects) => during(webPod(name), ...objects).cancelDrain.length;
    assert.equal(spared(budget({ minAvailable: 1 })), 1);
    assert.equal(spared(budget({ minAvailable: 1 }), optedIn()), 0);
    assert.equal(spared(budget({ maxUnavailable: 0 }), optedIn()), 1);
  });

  it('finds room for the successor alone', () => {
    const successor = pendingPod('web-2', { cpu: '500m', owner: 'web-h' });
    const { placements, cancelDrain } = during(optedIn(), released(webPod(name), now), successor);
    assert.deepEqual([placements.map((it) => it.pod), cancelDrain], [['default/web-2'], []]);
  });

  it('calls the drain off at the progress deadline', () => {
    assert.match(
      during(optedIn(), released(webPod(name), now - 600_000)).cancelDrain[0].message,
      /^default\/web-1 got no Ready successor within 10m/,
    );
  });

  it("is asked for by the manual's example, and no other Deployment is kept", () => {
    const example = parse(/```yaml\n([^]*?)```/.exec(readFileSync('docs/single-replicas.md', 'utf8'))[1]);
    assert.equal(Cluster.of([trim(example)]).deployments.size, 1);
    assert.equal(trim({ ...example, metadata: { name: 'web' } }), undefined);
  });
});
