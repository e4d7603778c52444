// Cases that the generated clusters brought to light, cut down to their cause.
import assert from 'node:assert/strict';
import { labels } from '../../../crds/index.js';
import { plan } from '../../../operator/planner/index.js';
import { Cluster } from '../../../operator/snapshot/cluster.js';
import { trim } from '../../../operator/snapshot/kinds/index.js';
import { checkPlacements, checkRefusals } from '../../support/checker/index.js';
import { avoids, mounts, seeks, spreads } from '../../support/objects/index.js';
import {
  claim,
  container,
  nodeWithCsi,
  poolWithTemplate,
  scenario,
  shopPod,
  volume,
} from '../../support/objects/shop.js';

/** Where each placed pod goes. The checker has to agree, unless the case lies outside what it knows. */
function places(objects: object[], { checked = true } = {}): Record<string, string> {
  const cluster = scenario(...objects);
  const step = plan({
    ...cluster,
    cluster: Cluster.of(cluster.objects.flatMap((object) => trim(object) ?? [])),
  });
  if (checked) assert.deepEqual([...checkPlacements(cluster, step), ...checkRefusals(cluster, step)], []);
  return Object.fromEntries(step.placements.map(({ pod, node }) => [pod.replace('shop/', ''), node]));
}

describe("the scheduler's finer rules", () => {
  const rbd = (monitors: string[], readOnly = false) => ({ rbd: { monitors, image: 'one', readOnly } });
  for (const [title, held, wanted, expected] of [
    [
      'an EBS disk, even to read it',
      ...Array(2).fill({ awsElasticBlockStore: { volumeID: 'vol-1', readOnly: true } }),
      {},
    ],
    [
      'a GCE disk that one of them writes',
      { gcePersistentDisk: { pdName: 'one' } },
      { gcePersistentDisk: { pdName: 'one', readOnly: true } },
      {},
    ],
    ['an iSCSI target', ...Array(2).fill({ iscsi: { iqn: 'one' } }), {}],
    ['an RBD image behind a common monitor', rbd(['a', 'b']), rbd(['b', 'c']), {}],
    ['an RBD image that both only read', rbd(['a'], true), rbd(['a'], true), { web: 'a' }],
    ['RBD images of one name in two clusters', rbd(['a']), rbd(['b']), { web: 'a' }],
  ]) {
    it(`${expected.web ? 'lets two pods on a node name' : 'keeps apart two pods that name'} ${title}`, () => {
      const old = shopPod('old', { nodeName: 'a', volumes: [{ name: 'disk', ...held }] });
      const web = shopPod('web', { volumes: [{ name: 'disk', ...wanted }] });
      assert.deepEqual(places([nodeWithCsi('a'), old, web], { checked: false }), expected);
    });
  }

  it('counts a static volume against the attach limit once a claim has taken it', () => {
    const first = [
      shopPod('first', { cpu: '1', ...mounts('taken') }),
      claim('taken', 'static'),
      volume('free', 'test-a'),
    ];
    assert.deepEqual(places([nodeWithCsi('a'), first, shopPod('second', mounts('made')), claim('made')]), {
      first: 'a',
    });
  });

  it('does not give a claim the volume of an earlier claim of the same name', () => {
    const old = volume('old', 'test-a');
    const released = {
      ...old,
      spec: { ...old.spec, claimRef: { namespace: 'shop', name: 'data', uid: 'earlier' } },
      status: { phase: 'Released' },
    };
    assert.deepEqual(
      places([nodeWithCsi('a'), shopPod('web', mounts('data')), claim('data', 'static'), released]),
      {},
    );
  });

  it('lets no pod that ends up nowhere keep another out of a zone', () => {
    const oneZone = poolWithTemplate('general', {
      requirements: [{ key: labels.zone, operator: 'In', values: ['test-a'] }],
    });
    const { affinity } = seeks('absent', labels.hostname);
    const hopeless = shopPod('hopeless', {
      cpu: '1',
      affinity: { ...affinity, ...avoids('web', labels.zone).affinity },
    });
    assert.deepEqual(places([oneZone, hopeless, shopPod('web')]), { web: 'general-1' });
  });

  it('starts as much of a spread as a limit allows', () => {
    const rules = {
      ...spreads('web', labels.zone),
      containers: [container('1', { ports: [{ containerPort: 80, hostPort: 80 }] })],
    };
    const replicas = [1, 2, 3, 4, 5, 6].map((index) => shopPod(`web-${index}`, rules));
    const running = [
      nodeWithCsi('a', { zone: 'test-b' }),
      nodeWithCsi('cordoned', { unschedulable: true }),
      shopPod('web-0', { ...rules, nodeName: 'a' }),
    ];
    assert.equal(
      Object.keys(places([poolWithTemplate('general', { limits: { nodes: 2 } }), ...running, replicas]))
        .length,
      2,
    );
  });
});
