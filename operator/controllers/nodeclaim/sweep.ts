// Keeps machines, claims and Nodes matched one to one.
import { annotations, finalizer, labels, NodeClaim, recordNames } from '../../../crds/index.js';
import type { Machine } from '../../cloud/cloud.js';
import { type Context, messageOf } from '../../sdk/index.js';
import { timeOf } from '../../snapshot/metadata.js';
import type { CachedNode, CachedNodeClaim } from '../shared/caches.js';
import { definedKinds } from '../shared/definitions.js';
import type { Dependencies } from '../shared/index.js';
import { isOurs, isUnregistered, readinessOf } from '../shared/node-changes.js';
import { releaseMachine, removeNode } from './cleanup.js';

/** Longer than a cloud's listing lags. */
const graceMs = 2 * 60_000;
/** An operator may start in the middle of a restore, when no machine has its claim or its Node yet. */
const restoreGraceMs = 15 * 60_000;

export interface Strays {
  /** Machines with no claim and no Ready Node, and second machines of a claim that no pod can have reached. */
  readonly terminate: readonly Machine[];
  /** Machines that serve, and whose claim was lost. A new one lets them be drained like any other. */
  readonly adopt: readonly { readonly machine: Machine; readonly node: CachedNode }[];
  /** Nodes of ours with neither claim nor machine. */
  readonly remove: readonly CachedNode[];
}

/** `machines` must be a complete listing, taken before the claims and nodes were read. */
export function findStrays(
  machines: readonly Machine[],
  nodeClaims: readonly CachedNodeClaim[],
  nodes: readonly CachedNode[],
  now: number,
): Strays {
  const claimed = new Map(nodeClaims.map(({ metadata, status }) => [metadata.name, status?.providerID]));
  const nodeOf = new Map(nodes.map((node) => [node.spec?.providerID, node]));
  const unclaimed = machines
    .filter(
      ({ claim: nodeClaim, providerID }) =>
        !claimed.has(nodeClaim) || (claimed.get(nodeClaim) ?? providerID) !== providerID,
    )
    .filter(({ state }) => state !== 'terminating')
    .map((machine) => ({ machine, node: machine.providerID ? nodeOf.get(machine.providerID) : undefined }));
  const accounted = new Set([...claimed.values(), ...machines.map(({ providerID }) => providerID)]);
  const isUnaccounted = ({ metadata, spec }: CachedNode): boolean => {
    if (spec?.providerID !== undefined) return !accounted.has(spec.providerID);
    const claim = metadata.labels?.[labels.claim];
    return claim !== undefined && !claimed.has(claim) && !machines.some((it) => it.claim === claim);
  };
  return {
    terminate: unclaimed
      .filter(
        ({ machine, node }) =>
          readinessOf(node) !== 'True' || (claimed.has(machine.claim) && node && isUnregistered(node)),
      )
      .filter(({ machine }) => now - machine.launchedAt >= graceMs)
      .map(({ machine }) => machine),
    adopt: unclaimed.flatMap(({ machine, node }) =>
      node && isOurs(node) && readinessOf(node) === 'True' && !claimed.has(machine.claim)
        ? [{ machine, node }]
        : [],
    ),
    remove: nodes.filter(
      (node) =>
        isOurs(node) &&
        isUnaccounted(node) &&
        readinessOf(node) !== 'True' &&
        now - (timeOf(node.metadata.creationTimestamp) ?? now) >= graceMs,
    ),
  };
}

export async function sweep(ctx: Context, deps: Dependencies): Promise<void> {
  const { client, clock, signal, log } = ctx;
  const machines = await deps.cloud.list(signal);
  const strays = findStrays(machines, deps.caches.nodeClaims.list(), deps.caches.nodes.list(), clock.now());
  const attempt = (work: Promise<unknown>, fields: object, done: string): Promise<void> =>
    work.then(
      () => log.warn(fields, done),
      (error: unknown) => log.error({ ...fields, error: messageOf(error) }, 'Part of a sweep failed'),
    );

  const firstSweptAt = (deps.firstSweptAt ??= clock.now());
  // Asked after the listing, which may still have held a machine that has been released since.
  const hasUnclaimed = strays.terminate.length + strays.adopt.length > 0;
  if (hasUnclaimed && (await deps.definitions.deletion(client, definedKinds)) !== undefined) {
    for (const machine of [...strays.terminate, ...strays.adopt.map((it) => it.machine)]) {
      const { claim, providerID } = machine;
      const [node] = deps.caches.nodes.byIndex('providerID', providerID ?? '');
      await attempt(
        releaseMachine(machine, node, ctx, deps),
        { claim, providerID },
        'Released a machine that had no claim',
      );
    }
    return;
  }

  const isFrozen = deps.caches.records.get(recordNames.freeze, deps.namespace) !== undefined;
  for (const { claim, providerID, launchedAt } of strays.terminate) {
    if (isFrozen || (launchedAt < firstSweptAt && clock.now() < firstSweptAt + restoreGraceMs)) {
      log.warn(
        { claim, providerID },
        'A machine has neither a claim nor a Ready Node, and is spared for now',
      );
      continue;
    }
    await attempt(
      deps.cloud.terminate({ claim, providerID }, signal),
      { claim, providerID },
      'Ended a machine that had no claim',
    );
  }
  for (const node of strays.remove) {
    await attempt(
      removeNode(client, node),
      { node: node.metadata.name },
      'Removed a Node that had no machine',
    );
  }
  for (const { machine, node } of strays.adopt) {
    const { [labels.pool]: pool = '', [labels.templateHash]: templateHash = '' } = node.metadata.labels ?? {};
    const revision = node.metadata.annotations?.[annotations.revision];
    const created = client.create(NodeClaim, {
      metadata: { name: machine.claim, labels: { [labels.pool]: pool }, finalizers: [finalizer] },
      spec: { pool, templateHash, revision, reason: 'Adopted', offerings: [machine.offering] },
    });
    await attempt(
      created,
      { node: node.metadata.name, claim: machine.claim },
      'Restored the claim of a running node',
    );
  }
}
