// What a backup tool does: it copies objects, and creates them again, so that each gets a new UID.
import assert from 'node:assert/strict';
import { GitSource, NodeClaim, NodePool, NodeTemplate } from '../../crds/index.js';
import { LocalMachine } from '../../operator/cloud/local/index.js';
import {
  type Client,
  ConfigMap,
  ControllerRevision,
  Deployment,
  type Kind,
  Node,
  Pod,
  PodDisruptionBudget,
} from '../../operator/sdk/index.js';
import { namespace, until } from '../support/operator.js';
import { poolOf } from './invariants.js';

export const workloads = [Deployment, PodDisruptionBudget];
export const records = [ControllerRevision, ConfigMap];
export const pools = [NodeTemplate, NodePool];
const kinds: Kind[] = [...workloads, ...records, ...pools, GitSource, NodeClaim, Node];

async function listOurs(client: Client, kind: Kind) {
  const objects = await client.list(kind, records.includes(kind) ? { namespace } : {});
  return kind === Node ? objects.filter(poolOf) : objects;
}

/** Takes a backup, and then loses all that it holds. The cloud's machines run on, and are a day old. */
export async function loseCluster(client: Client) {
  const copies = new Map<Kind, object[]>();
  for (const kind of kinds) copies.set(kind, await listOurs(client, kind));
  for (const [kind, objects] of copies) {
    for (const object of objects) {
      if (object.metadata.finalizers) await client.patch(kind, object, { metadata: { finalizers: null } });
      await client.delete(kind, object);
    }
  }
  await until(async () => assert.deepEqual(await client.list(Pod), []));
  const machines = (await client.list(LocalMachine)).filter(poolOf);
  const launchedAt = new Date(Date.now() - 24 * 3_600_000).toISOString();
  for (const machine of machines) await client.patch(LocalMachine, machine, { spec: { launchedAt } });

  return {
    async restore(some: Kind[], { withStatus = false } = {}) {
      for (const kind of some) {
        for (const { metadata, status, ...rest } of copies.get(kind)!) {
          const { name, namespace, labels, annotations, finalizers } = metadata;
          const copy = { ...rest, metadata: { name, namespace, labels, annotations, finalizers } };
          const created = await client.create(kind, copy).catch((error) => {
            // As a backup tool does, leave what is there already.
            if (error.reason !== 'AlreadyExists') throw error;
          });
          if (created && withStatus) await client.patchStatus(kind, name, status);
        }
      }
    },
    /** A kubelet that starts registers its Node afresh, with the labels and taints of its launch. */
    async restartKubelets() {
      for (const machine of machines) await client.patchStatus(LocalMachine, machine, { registeredAt: null });
      await until(async () => assert.equal((await listOurs(client, Node)).length, machines.length));
    },
  };
}
