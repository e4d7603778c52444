import assert from 'node:assert/strict';
import { gzipSync } from 'node:zlib';
import { recordNames } from '../../../crds/index.js';
import { LoadedSnapshot } from '../../../operator/input/loaded-snapshot.js';
import { wantsColour } from '../../../operator/cli/output.js';
import { localCatalog } from '../../../operator/cloud/local/index.js';

const metadata = { name: 'x', namespace: 'shop' };
const pod = (spec: object, more = {}) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata,
  spec: { containers: [{ name: 'a' }], ...spec },
  ...more,
});
const containers = (resources: object) => [{ name: 'a' }, { name: 'b', resources }];
function read(...objects: object[]) {
  const loaded = new LoadedSnapshot();
  loaded.add('dump.json', objects);
  return loaded;
}

describe('reading a snapshot', () => {
  it('refuses a field of the wrong type that only the planner would read', () => {
    const ours = { apiVersion: 'poolwright.dev/v1', metadata };
    const claim = { ...ours, kind: 'NodeClaim', spec: { pool: 'p', templateHash: 'h', offerings: [] } };
    const selecting = (term) => ({
      kind: 'PodDisruptionBudget',
      metadata,
      spec: { selector: { matchExpressions: [term] } },
    });
    const faults: [object, string][] = [
      [
        pod({ nodeSelector: { gpu: true } }),
        'spec.nodeSelector.gpu must be text, not true; put it in quotes',
      ],
      [
        pod({ topologySpreadConstraints: [{ maxSkew: 1 }] }),
        'topologySpreadConstraints[0].topologyKey is missing',
      ],
      [selecting({ operator: 'Exists' }), 'spec.selector.matchExpressions[0].key is missing'],
      [selecting({ key: 'a', operator: 'In', values: 'b' }), 'values must be a list, not "b"'],
      [
        { kind: 'DaemonSet', metadata, spec: { template: { spec: { containers: 'x' } } } },
        'containers must be a list',
      ],
      [{ ...claim, status: { price: 'x' } }, 'status.price must be a number, not "x"'],
      [pod({}, { metadata: { name: 'x', namespace: 7 } }), 'metadata.namespace must be text, not 7'],
      [
        pod({ containers: containers({ requests: { toString: 1, cpu: 'x' } }) }),
        'cpu: "x" is not a quantity',
      ],
      [pod({ containers: containers({ requests: { cpu: {} } }) }), 'requests.cpu cannot be a map'],
    ];
    for (const [object, part] of faults)
      assert.throws(
        () => read(object),
        (error: Error) => (assert.ok(error.message.includes(part), error.message), true),
      );
  });

  it('passes over an object whose kind or apiVersion is a map, and a resource named like a method', () => {
    const odd = { toString: 1 };
    assert.equal(read({ kind: odd }, { kind: 'Catalog', apiVersion: odd }).catalog(), undefined);
    const { pods } = read(pod({ containers: containers({ requests: { cpu: 1, constructor: 1 } }) })).cluster;
    assert.equal(Object.hasOwn(pods.get('shop/x').requests, 'constructor'), false);
  });

  it('names the file, the object and the field of each fault', () => {
    const faults: [object, string][] = [
      [{ kind: 'Pod' }, 'object 1, a Pod: metadata.name is missing'],
      [{ kind: 'Node', metadata: null }, 'object 1, a Node: metadata.name is missing'],
      [{ kind: 'Node', metadata: { name: 7 } }, 'object 1, a Node: metadata.name must be text, not 7'],
      [
        { kind: 'Node', metadata: { name: 'n', labels: { gpu: true } } },
        'Node n: metadata.labels.gpu must be text, not true',
      ],
      [
        { kind: 'Node', metadata: { name: 'n' }, status: { allocatable: { cpu: 'many' } } },
        'Node n: status.allocatable.cpu: "many" is not a quantity',
      ],
      [pod({}, { spec: null }), 'Pod shop/x: spec is missing'],
      [pod({ containers: null }), 'Pod shop/x: spec.containers is missing'],
      [pod({ tolerations: { key: 'a' } }), 'Pod shop/x: spec.tolerations cannot be a map'],
      [
        pod({ containers: containers({ requests: { memory: '4GB' }, limits: { cpu: 1 } }) }),
        'Pod shop/x: spec.containers[1].resources.requests.memory: "4GB" is not a quantity; write 4Gi',
      ],
      [{ kind: 'DaemonSet', metadata, spec: {} }, 'DaemonSet shop/x: spec.template is missing'],
      [
        {
          kind: 'DaemonSet',
          metadata,
          spec: { template: { spec: { containers: containers({ limits: { cpu: 'x' } }) } } },
        },
        'DaemonSet shop/x: spec.template.spec.containers[1].resources.limits.cpu: "x"',
      ],
      [
        { kind: 'LimitRange', metadata, spec: { limits: [{ max: { cpu: '-' } }] } },
        'LimitRange shop/x: spec.limits[0].max.cpu: "-"',
      ],
      [{ kind: 'VolumeAttachment', metadata: { name: 'v' } }, 'VolumeAttachment v: spec is missing'],
      [
        { apiVersion: 'poolwright.dev/v1', kind: 'NodeClaim', metadata: { name: 'c' }, spec: {} },
        'NodeClaim c: spec.pool is not valid',
      ],
    ];
    for (const [object, start] of faults) {
      const expected = `dump.json: ${start}`;
      assert.throws(
        () => read(object),
        (error: Error) => (assert.equal(error.message.slice(0, expected.length), expected), true),
      );
    }
    assert.throws(
      () => read(...faults.map(([object]) => object)),
      (error: Error) => error.message.split('\n').length === faults.length,
    );
  });

  it('reads a field with no value as an absent one', () => {
    const holes = {
      nodeName: null,
      affinity: null,
      volumes: [null],
      tolerations: [null],
      initContainers: null,
      containers: [{ name: 'a', resources: { requests: null }, ports: null }],
    };
    const withNulls = pod(holes, {
      status: null,
      metadata: { ...metadata, labels: null, creationTimestamp: null },
    });
    assert.deepEqual([...read(withNulls).cluster.pods.all()], [...read(pod({})).cluster.pods.all()]);
    assert.equal([...read(withNulls).cluster.pods.all()].length, 1);
  });

  it("passes over other tools' objects, even those that share a kind's name", () => {
    const { cluster } = read(
      { kind: 'Kustomization' },
      { apiVersion: 'longhorn.io/v1beta2', kind: 'Node', metadata },
      { apiVersion: 'karpenter.sh/v1', kind: 'NodeClaim', metadata },
    );
    assert.deepEqual([cluster.nodes.size, cluster.nodeClaims.size], [0, 0]);
  });

  it('prefers a Catalog object to the published one, and parses neither until asked', () => {
    const named = (name: string) => ({ ...localCatalog, metadata: { name } });
    const published = (bytes: Buffer) => ({
      kind: 'ConfigMap',
      metadata: { name: recordNames.catalog },
      binaryData: { 'catalog.json.gz': bytes.toString('base64') },
    });
    const good = published(gzipSync(JSON.stringify(named('published'))));
    assert.equal(read().catalog(), undefined);
    assert.deepEqual(read(good).catalog(), named('published'));
    assert.equal(read(named('object'), good).catalog()?.metadata.name, 'object');
    const broken = read(published(Buffer.from('not gzip')));
    assert.throws(() => broken.catalog(), /dump.json: ConfigMap poolwright-catalog: .* give --catalog/);
    assert.throws(
      () => read({ ...localCatalog, instanceTypes: [{ name: 'a' }] }).catalog(),
      /dump.json: the Catalog's instanceTypes\[0\].capacity/,
    );
  });
});

describe('colour', () => {
  it('is for terminals, unless the environment says otherwise', () => {
    assert.equal(wantsColour({ isTTY: true }, { NO_COLOR: '' }), true);
    assert.equal(wantsColour({}, { CI: 'true' }), false);
    assert.equal(wantsColour({}, { FORCE_COLOR: '1' }), true);
    for (const env of [{ NO_COLOR: '1', FORCE_COLOR: '1' }, { TERM: 'dumb' }, { FORCE_COLOR: '0' }])
      assert.equal(wantsColour({ isTTY: true }, env), false);
  });
});
