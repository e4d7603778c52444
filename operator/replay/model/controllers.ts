// The operator's controllers without their I/O. What they decide in pure functions is the real thing.
import {
  annotations,
  apiVersion,
  defaultNamespace,
  labels,
  recordNames,
  type ClaimSpec,
} from '../../../crds/index.js';
import type { DeepReadonly } from '../../../crds/kubernetes.js';
import { launchRequest } from '../../controllers/nodeclaim/launch-request.js';
import { chooseRevision, newestRevisionNumber, revisionName } from '../../snapshot/revisions.js';
import {
  type Action,
  clusterActions,
  launchesInOrder,
  recordActions,
  withAnswer,
} from '../../controllers/planning/actions.js';
import * as change from '../../controllers/shared/node-changes.js';
import { replacerOf, type Step } from '../../planner/index.js';
import { followsImage } from '../../snapshot/images.js';
import { committedRevision, type PoolRecord } from '../../snapshot/pool.js';
import { Drains, type PodRemover } from './drains.js';
import type { Machines } from './machines.js';
import { timestamp, type Objects, type Stored } from './objects.js';
import type { Actor } from './reconciler.js';
import type { Store } from './store.js';

type NodeClaim = Objects['NodeClaim'];

/** From when a node is empty until its machine has ended. */
const terminationMs = 5000;

export const record = (name: string, value: unknown): Stored & { data: object } => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace: defaultNamespace },
  data: { json: JSON.stringify(value) },
});

export class Controllers implements Actor {
  readonly #drains: Drains;
  #serial = 0;
  #reports: Step['pools'] = [];

  constructor(
    private readonly store: Store,
    private readonly machines: Machines,
    pods: PodRemover,
  ) {
    this.#drains = new Drains(store, pods);
  }

  /** No write fails here, so nothing is ever held back for want of a record. */
  carryOut(step: Step): void {
    const { store } = this;
    this.#reports = step.pools;
    const actions: Record<Action, () => void> = {
      verdicts() {
        for (const { revision, verdict } of step.verdicts) {
          const metadata = { annotations: { [annotations.verdict]: JSON.stringify(verdict) } };
          store.patch(store.get('ControllerRevision', revision, defaultNamespace)!, { metadata });
        }
      },
      memory: () => store.put(record(recordNames.memory, step.memory)),
      outdatedTaints: () =>
        step.outdatedTaints.forEach(({ node, effect }) => this.#change(node, change.markOutdated(effect))),
      surplusTaints: () =>
        step.surplusTaints.forEach(({ node, isSurplus }) =>
          this.#change(node, change.markSurplus(isSurplus)),
        ),
      cancelDrain: () => step.cancelDrain.forEach(({ node }) => this.#change(node, change.cancelDrain)),
      steer() {
        for (const { node, steer } of step.open)
          for (const name of steer)
            store.patch(store.objectOf(store.cluster.pods.get(name)!), {
              status: { nominatedNodeName: node },
            });
      },
      open: () => step.open.forEach(({ node }) => this.#change(node, change.open(store.now))),
      launch: () => launchesInOrder(step).forEach((request) => this.claim(request)),
      // The operator only writes an event for this.
      replace: () => undefined,
      drain: () => step.drain.forEach((it) => this.#change(it.node, change.startDrain(it, store.now))),
      abandon: () => step.abandon.forEach((it) => store.markDeleted(store.get('NodeClaim', it.nodeClaim)!)),
      // Off by default in the operator.
      repairs: () => undefined,
      answers() {
        for (const answer of step.answers) {
          const [namespace, name = ''] = answer.request.split('/');
          const conditions = withAnswer(
            store.cluster.provisioningRequests.get(answer.request)!.conditions,
            answer,
            store.now,
          );
          store.patch(store.get('ProvisioningRequest', name, namespace)!, { status: { conditions } });
        }
      },
    };
    for (const action of [...recordActions, ...clusterActions]) actions[action]();
  }

  /** Returns the name that its node will have. */
  claim({
    pool,
    templateHash,
    revision,
    reason,
    offerings,
    requests,
    pods,
    drivers,
    replaces,
  }: DeepReadonly<ClaimSpec>): string {
    const name = `${pool}-${String(++this.#serial).padStart(3, '0')}`;
    this.store.create({
      apiVersion,
      kind: 'NodeClaim',
      metadata: { name: `${name}-claim`, labels: { [labels.pool]: pool } },
      spec: { pool, templateHash, revision, reason, offerings, requests, pods, drivers, replaces },
    });
    return name;
  }

  act(): void {
    const { cluster } = this.store;
    for (const pool of cluster.pools.values()) {
      if (pool.deleting) this.#release(pool);
      else this.#recordRevision(pool);
    }
    this.#drains.callOffHandOvers();
    for (const claim of this.store.list('NodeClaim')) this.#reconcile(claim);
    for (const { name, labels, draining } of cluster.nodes.values()) {
      const pool = draining && replacerOf(cluster.pools.values(), labels);
      if (pool)
        this.#change(name, this.#drains.advance(name, pool) ? change.markVacated : change.unmarkVacated);
    }
  }

  #change(name: string, edit: change.NodeChange): void {
    const node = this.store.get('Node', name)!;
    this.store.patch(node, edit(node));
  }

  #revisionsOf(pool: PoolRecord): Objects['ControllerRevision'][] {
    return this.store
      .list('ControllerRevision')
      .filter((it) => it.metadata.labels?.[labels.pool] === pool.name);
  }

  #recordRevision(pool: PoolRecord): void {
    const { store } = this;
    const template = store.cluster.templates.get(pool.spec.templateRef.name)?.spec;
    if (!template || pool.invalid) return;
    const images = template.image.ids ?? this.machines.images;
    const { hash, blueprint } = committedRevision(pool, template);
    const known = [...store.cluster.revisions.values()].filter((it) => it.pool === pool.name);
    const choice = chooseRevision(known, hash, followsImage(pool.spec, template) ? images : undefined);
    if (choice.type === 'keep') return;
    const revision = newestRevisionNumber(this.#revisionsOf(pool)) + 1;
    const notes = { [annotations.activatedAt]: timestamp(store.now) };
    if (choice.type === 'reactivate') {
      const cleared = choice.revision.verdict?.result === 'Good' ? {} : { [annotations.verdict]: null };
      const metadata = { annotations: { ...notes, ...cleared } };
      store.patch(store.get('ControllerRevision', choice.revision.name!, defaultNamespace)!, {
        metadata,
        revision,
      });
      return;
    }
    const name = revisionName(pool.name, hash, images);
    store.create({
      ...{ apiVersion: 'apps/v1', kind: 'ControllerRevision', revision },
      metadata: {
        name,
        namespace: defaultNamespace,
        labels: { [labels.pool]: pool.name },
        annotations: notes,
      },
      data: { templateHash: hash, blueprint, images },
    });
  }

  #release(pool: PoolRecord): void {
    const { store } = this;
    if (store.list('NodeClaim').some(({ spec }) => spec.pool === pool.name)) return;
    if (this.#reports.find(({ name }) => name === pool.name)?.awaitsTrial) return;
    for (const object of [...this.#revisionsOf(pool), store.get('NodePool', pool.name)!])
      store.delete(object);
  }

  #launch(claim: NodeClaim): void {
    const { store } = this;
    const revision = store.cluster.revisions.get(claim.spec.revision ?? '')!;
    const status = this.machines.launch(claim, launchRequest(claim, revision, undefined));
    store.patch(claim, status && { status });
  }

  #reconcile(claim: NodeClaim): void {
    const { store } = this;
    const { name, deletionTimestamp } = claim.metadata;
    if (!claim.status && !deletionTimestamp) return this.#launch(claim);
    const machine = this.machines.find(name);
    const nodeName = claim.status?.nodeName ?? machine?.node ?? '';
    const node = store.get('Node', nodeName);
    if (!node) return deletionTimestamp ? this.#end(claim) : undefined;
    if (!machine) return this.#end(claim, node);
    const pool = store.cluster.pools.get(claim.spec.pool);
    const isOrphaning = pool?.deleting && pool.spec.deletionPolicy === 'Orphan';
    if (isOrphaning && change.hasOpened(node)) {
      this.#change(nodeName, change.disown);
      return store.delete(claim);
    }
    // The planner replaces a sound node that was deleted by hand, and then marks it.
    const { ready, draining } = store.cluster.nodes.get(nodeName)!;
    const isDeleted = deletionTimestamp ?? node.metadata.deletionTimestamp;
    if (isDeleted && pool && change.hasOpened(node) && ready && !draining && !claim.status?.interrupted)
      return;
    if (isDeleted || isOrphaning) {
      store.markDeleted(claim);
      this.#change(nodeName, change.startDrain({ reason: 'Deleted', message: '' }, store.now));
    } else if (change.isUnregistered(node)) {
      const facts = {
        labels: {},
        taints: [],
        poolAnnotations: pool?.spec.annotations ?? {},
        revision: claim.spec.revision,
      };
      this.#change(nodeName, change.register(facts));
      store.patch(claim, { status: { nodeName } });
    }
    if (!store.cluster.nodes.get(nodeName)!.draining || !this.#drains.advance(nodeName, pool, claim)) return;
    store.markDeleted(claim);
    if (deletionTimestamp && store.reached(Date.parse(deletionTimestamp) + terminationMs))
      this.#end(claim, node);
  }

  #end(claim: NodeClaim, node?: Objects['Node']): void {
    const { store } = this;
    this.machines.terminate(claim.metadata.name);
    const csiNode = node && store.get('CSINode', node.metadata.name);
    for (const object of [node, csiNode, claim]) if (object) store.delete(object);
  }
}
