// A few nodes from a real control plane, and as many copies of them as are wanted.
import { createHash } from 'node:crypto';
import { labels, NodeClaim, NodePool, NodeTemplate } from '../../../dist/crds/index.js';
import { LocalMachine } from '../../../dist/operator/cloud/local/index.js';
import { DaemonSet, Deployment, Node, PodDisruptionBudget } from '../../../dist/operator/sdk/index.js';
import { snapshotKinds } from '../../../dist/operator/snapshot/kinds/index.js';
import { eventually } from '../../support/control-plane.js';
import { only, pdb, spreads } from '../../support/objects/index.js';
import { onlyType, storyPool, storyTemplate, workload } from '../../support/objects/stories.js';
import { appContainer } from '../scale/fleet.js';
import { onCluster, settled } from '../scale/rig.js';
import { collectionOf } from './api-server.js';

export const pools = Array.from({ length: 10 }, (_, n) => `pool-${n}`);
const daemons = ['agent-logs', 'agent-metrics'];
const appsPerNode = 28;
export const podsPerNode = appsPerNode + daemons.length;
const replicas = 50;

function daemonSet(name) {
  const podSpec = {
    nodeSelector: {},
    tolerations: [{ operator: 'Exists' }],
    containers: [appContainer(name, '50m')],
  };
  const { metadata, spec } = workload(name, { podSpec });
  return { metadata, spec: { ...spec, replicas: undefined } };
}

/** One full node for each pool. Every fourth app has a spread and a PodDisruptionBudget. */
async function fill(client) {
  const requirements = [...onlyType('general.xlarge'), only(labels.capacityType, 'on-demand')];
  for (const name of daemons) await client.create(DaemonSet, daemonSet(name));
  for (const pool of pools) {
    await client.create(NodeTemplate, storyTemplate(pool));
    for (let n = 0; n < appsPerNode; n++) {
      const app = `svc-${pool}-${n}-g0`;
      const spread = n % 4 === 0 && spreads(app, 'kubernetes.io/hostname');
      const podSpec = { containers: [appContainer(app, '560m')], ...spread };
      await client.create(Deployment, workload(app, { pool, podSpec }));
      if (spread) await client.create(PodDisruptionBudget, pdb(app));
    }
  }
  for (const pool of pools)
    await client.create(NodePool, storyPool(pool, { requirements, consolidation: {} }));
}

/** Each kind that the server has, with its objects. */
export function takeSample() {
  return onCluster([], async (rig) => {
    const { client } = rig.witness;
    await fill(client);
    await settled(rig);
    await eventually(async () => (await client.list(NodePool)).every(({ status }) => status.nodes === 1));
    const sample = new Map();
    for (const kind of [...snapshotKinds.map((it) => it.kind), LocalMachine]) {
      const objects = await client.list(kind).catch((error) => {
        if (error.code !== 404) throw error;
      });
      if (objects) sample.set(kind, objects);
    }
    return sample;
  });
}

const hashOf = (...parts) => createHash('sha256').update(parts.join()).digest('hex');
const dayBefore = (time) => new Date(Date.parse(time) - 86_400_000).toISOString().slice(0, 19);
const aged = (json) => json.replace(/\d{4}-\d\d-\d\dT[\d:]{8}/g, (time) => dayBefore(`${time}Z`));

/**
 * Copies of the sample that are a day old. What belongs to a node is copied with new names and uids. What belongs to an
 * app is copied once for every fifty nodes, so that each app has fifty replicas.
 */
export function* copiesOf(sample, copies) {
  const ofKind = (wanted) => [...sample].find(([kind]) => kind.kind === wanted)[1];
  const own = [Node, NodeClaim].flatMap(({ kind }) => ofKind(kind).map(({ metadata }) => metadata.name));
  const nodeNames = new RegExp(own.join('|'), 'g');
  const podNames = new RegExp(
    `\\b(${ofKind('Pod')
      .map(({ metadata }) => metadata.name)
      .join('|')})\\b`,
    'g',
  );
  const ofApps = new Set(['Deployment', 'ReplicaSet'].flatMap(ofKind).map(({ metadata }) => metadata.uid));
  const ofNodes = new Set(
    ['Pod', 'Node', 'NodeClaim', 'LocalMachine', 'CSINode']
      .flatMap(ofKind)
      .map(({ metadata }) => metadata.uid),
  );
  for (const [kind, objects] of sample)
    for (const object of objects) {
      const json = aged(JSON.stringify(object));
      const step = ofNodes.has(object.metadata.uid)
        ? 1
        : object.metadata.name.startsWith('svc-')
          ? replicas
          : copies;
      for (let copy = 0; copy < copies; copy += step) {
        const group = Math.floor(copy / replicas);
        const renamed = json
          .replace(podNames, (name) => name.slice(0, -5) + hashOf(name, copy).slice(0, 8))
          .replace(nodeNames, (name) => name.replace(/[^-]+$/, hashOf(name, copy).slice(0, 10)))
          .replaceAll('-g0', `-g${group}`)
          .replace(/[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g, (uid) =>
            ofNodes.has(uid) || ofApps.has(uid)
              ? uid.slice(0, 24) + hashOf(uid, ofNodes.has(uid) ? copy : group).slice(0, 12)
              : uid,
          );
        yield [collectionOf(kind), JSON.parse(renamed)];
      }
    }
}
