// Pools and their workloads, the changes that churn makes to them, and the judge of whether they have settled.
import assert from 'node:assert/strict';
import { NodeClaim, NodePool, NodeTemplate } from '../../../dist/crds/index.js';
import { LocalMachine } from '../../../dist/operator/cloud/local/index.js';
import { Deployment, Node } from '../../../dist/operator/sdk/index.js';
import { onlyType, storyPool, storyTemplate, workload } from '../../support/objects/stories.js';
import { nameOf } from '../../support/operator.js';

export const podsPerNode = 10;

/** It has some fields that the operator must read and drop. */
export const appContainer = (name, cpu) => ({
  name: 'app',
  image: `registry.example/${name}:1.2.3`,
  env: Array.from({ length: 3 }, (_, n) => ({ name: `SETTING_${n}`, value: `${name}-value-${n}` })),
  ports: [{ name: 'http', containerPort: 8080 }],
  readinessProbe: { httpGet: { path: '/ready', port: 'http' } },
  resources: { requests: { cpu, memory: '512Mi' } },
});

/** Ten of its pods fill a node. */
const app = (name, pool, nodes) =>
  workload(name, {
    pool,
    replicas: nodes * podsPerNode,
    podSpec: { containers: [appContainer(name, '380m')] },
  });

export class Fleet {
  constructor(client, { pools, nodesPerPool }) {
    this.client = client;
    this.pools = Array.from({ length: pools }, (_, n) => `pool-${n}`);
    this.nodesPerPool = nodesPerPool;
    this.nodes = pools * nodesPerPool;
  }

  async addPools() {
    const spec = { requirements: onlyType('general.medium'), consolidation: { after: '20s' } };
    for (const name of this.pools) {
      await this.client.create(NodeTemplate, storyTemplate(name));
      await this.client.create(NodePool, storyPool(name, spec));
    }
  }

  addService(pool) {
    return this.client.create(Deployment, app(pool, pool, this.nodesPerPool));
  }

  /** Each has a name of its own, so whatever is kept by name or by label grows. */
  addBatch(n) {
    const nodes = Math.ceil(this.nodes / 100);
    return this.client.create(Deployment, app(`batch-${n}`, this.pools[(3 * n) % this.pools.length], nodes));
  }

  removeBatch(n) {
    return this.client.delete(Deployment, { metadata: { name: `batch-${n}`, namespace: 'default' } });
  }

  roll(n) {
    const metadata = { name: this.pools[n % this.pools.length] };
    return this.client.patch(
      NodeTemplate,
      { metadata },
      { spec: { image: { version: `v${20270101 + n}` } } },
    );
  }

  /** Throws unless claims, machines and nodes match one to one. Returns how many there are of each. */
  async census() {
    const [claims, machines, nodes] = await Promise.all(
      [NodeClaim, LocalMachine, Node].map((kind) => this.client.list(kind)),
    );
    const claimed = claims.map((claim) => `${nameOf(claim)} on ${claim.status?.nodeName}`);
    const launched = machines.map((machine) => `${machine.spec.claim} on ${nameOf(machine)}`);
    assert.deepEqual(claimed.sort(), launched.sort(), 'Claims and machines do not match.');
    assert.deepEqual(
      nodes.map(nameOf).sort(),
      machines.map(nameOf).sort(),
      'Nodes and machines do not match.',
    );
    return nodes.length;
  }
}
