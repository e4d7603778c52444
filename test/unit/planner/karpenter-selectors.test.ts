import assert from 'node:assert/strict';
import { localCatalog } from '../../../operator/cloud/local/index.js';
import { plan } from '../../../operator/planner/index.js';
import { Cluster } from '../../../operator/snapshot/cluster.js';
import * as o from '../../support/objects/index.js';

const poolKey = 'karpenter.sh/nodepool';
const node = (name) => o.nodeOf({ name, labels: {}, taints: [], allocatable: { cpu: '8', pods: '50' } });
const clusterOf = (...objects) => Cluster.of([o.template(), o.pool(), node('n1'), node('n2'), ...objects]);
const warningsIn = (cluster) =>
  plan({ cluster, catalog: localCatalog, now: o.now })
    .warnings.filter(({ reason }) => reason === 'SelectsKarpenterPool')
    .map(({ object, message }) => `${object}: ${message}`);
const about = (spec) =>
  warningsIn(clusterOf(o.bound(o.pendingPod('web-0', { cpu: '10m', memory: '10Mi', ...spec }), 'n1'))).join(
    '\n',
  );
const either = (...requirements) => ({
  affinity: {
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: {
        nodeSelectorTerms: requirements.map((each) => ({ matchExpressions: [each] })),
      },
    },
  },
});
const selecting = { nodeSelector: { [poolKey]: 'default' } };

describe("the warning about Karpenter's labels", () => {
  it('comes once for a Deployment, over its ReplicaSets and nodes, and for a DaemonSet', () => {
    const replica = (hash, index) =>
      o.pendingPod(`web-${hash}-${index}`, {
        cpu: '10m',
        memory: '10Mi',
        ...selecting,
        labels: { 'pod-template-hash': hash },
      });
    const daemons = o.daemonSet('agent', { cpu: '10m', memory: '10Mi' });
    Object.assign(daemons.spec.template.spec, selecting);
    const fault =
      "selects karpenter.sh/nodepool=default, a label that poolwright's nodes lack, so it cannot run on them; " +
      "use poolwright.dev/pool, or a label that both Karpenter's pool and poolwright's set";
    const pods = [o.bound(replica('b', 0), 'n1'), o.bound(replica('a', 0), 'n2'), replica('b', 1)];
    assert.deepEqual(warningsIn(clusterOf(...pods, daemons)), [
      `DaemonSet default/agent: DaemonSet default/agent ${fault}`,
      `Pod default/web-a-0: Deployment default/web ${fault}`,
    ]);
  });

  it('covers required affinity, topology keys and other labels that our nodes lack', () => {
    const term = { topologyKey: poolKey, labelSelector: { matchLabels: { app: 'web' } } };
    const required = { requiredDuringSchedulingIgnoredDuringExecution: [term] };
    assert.match(
      about(either({ key: 'karpenter.sh/provisioner-name', operator: 'Exists' })),
      /use poolwright.dev\/pool/,
    );
    assert.match(
      about({ topologySpreadConstraints: [{ ...term, maxSkew: 1 }] }),
      /topology key .* cannot run/,
    );
    assert.match(about({ affinity: { podAffinity: required } }), /topology key .* cannot run/);
    assert.match(about({ affinity: { podAntiAffinity: required } }), /anti-affinity does not hold/);
    assert.match(about({ nodeSelector: { 'karpenter.sh/initialized': 'true' } }), /drop it/);
    assert.match(
      about(either(o.only('karpenter.k8s.aws/instance-ebs-bandwidth', '1'))),
      /use node.kubernetes.io\/instance-type/,
    );
  });

  it('spares pods that can run on our nodes as they are', () => {
    for (const spec of [
      either({ key: poolKey, operator: 'DoesNotExist' }),
      either({ key: poolKey, operator: 'NotIn', values: ['batch'] }),
      either(o.only(poolKey, 'default'), o.only('poolwright.dev/pool', 'general')),
      {
        nodeSelector: {
          'karpenter.sh/capacity-type': 'spot',
          'karpenter.k8s.aws/instance-family': 'general',
        },
      },
    ])
      assert.equal(about(spec), '');
  });

  it('stays on the first pod of a workload as pods come, move and go', () => {
    const [first, second] = o.pendingPods('web', 2, { cpu: '10m', memory: '10Mi', ...selecting });
    const cluster = clusterOf(o.bound(second, 'n1'));
    const subjects = [
      () => undefined,
      () => cluster.set(first),
      () => cluster.set(o.bound(first, 'n2')),
      () => cluster.delete(first),
    ].map((change) => {
      change();
      return warningsIn(cluster)
        .map((text) => text.split(':')[0])
        .join();
    });
    assert.deepEqual(
      subjects,
      ['web-1', 'web-0', 'web-0', 'web-1'].map((name) => `Pod default/${name}`),
    );
  });

  it('follows pods and pools from pass to pass', () => {
    const key = 'karpenter.k8s.aws/ec2nodeclass';
    const pod = o.bound(
      o.pendingPod('web-0', { cpu: '10m', memory: '10Mi', nodeSelector: { [key]: 'default' } }),
      'n1',
    );
    const cluster = clusterOf(o.bound(o.pendingPod('other-0', { cpu: '10m', memory: '10Mi' }), 'n1'));
    const counts = [
      () => undefined,
      () => cluster.set(pod),
      () => cluster.set(o.pool('general', { labels: { [key]: 'default' } })),
      () => cluster.set(o.pool()),
      () => cluster.delete(pod),
    ].map((change) => {
      change();
      return warningsIn(cluster).length;
    });
    assert.deepEqual(counts, [0, 1, 0, 1, 0]);
  });
});
