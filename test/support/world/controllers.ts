// The operator's controllers without their I/O. What they decide in pure functions is the real thing.
import { annotations, apiVersion, labels, parseDuration, recordNames } from '../../../crds/index.js';
import { planDrain } from '../../../operator/controllers/drain/drain-plan.js';
import { launchRequest } from '../../../operator/controllers/nodeclaim/launch.js';
import * as change from '../../../operator/controllers/shared/node-changes.js';
import {
  chooseRevision,
  revisionName,
  newestRevisionNumber,
} from '../../../operator/controllers/nodepool/revisions.js';
import {
  type Action,
  clusterActions,
  recordActions,
} from '../../../operator/controllers/planning/actions.js';
import { replacerOf } from '../../../operator/planner/index.js';
import { jobsWaitUntil, mustFinish } from '../../../operator/snapshot/completion.js';
import { committedRevision } from '../../../operator/snapshot/pool.js';
import { timestamp } from './store.js';
import { shortName } from './workloads.js';

export const record = (name, value) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace: 'poolwright' },
  data: { json: JSON.stringify(value) },
});

export class Controllers {
  #serial = 0;
  #reports = [];

  constructor(
    private store,
    private machines,
    private workloads,
  ) {}

  /** No write fails here, so nothing is ever held back for want of a record. */
  carryOut(step) {
    const { store } = this;
    this.#reports = step.pools;
    const actions: Record<Action, () => void> = {
      verdicts() {
        for (const { revision, verdict } of step.verdicts) {
          const metadata = { annotations: { [annotations.verdict]: JSON.stringify(verdict) } };
          store.patch(store.get('ControllerRevision', revision), { metadata });
        }
      },
      memory: () => store.put(record(recordNames.memory, step.memory)),
      outdatedTaints: () =>
        step.outdatedTaints.forEach(({ node, effect }) => this.#change(node, change.markOutdated(effect))),
      cancelDrain: () => step.cancelDrain.forEach(({ node }) => this.#change(node, change.cancelDrain)),
      steer() {
        for (const { node, steer } of step.open) {
          for (const pod of steer)
            store.patch(store.get('Pod', pod.split('/')[1]), { status: { nominatedNodeName: node } });
        }
      },
      open: () => step.open.forEach(({ node }) => this.#change(node, change.open(store.now))),
      launch: () => step.launch.forEach((request) => this.claim(request)),
      // The operator only writes an event for this.
      replace() {},
      drain: () => step.drain.forEach((it) => this.#change(it.node, change.startDrain(it, store.now))),
      abandon: () => step.abandon.forEach((it) => store.markDeleted(store.get('NodeClaim', it.nodeClaim))),
      // Off by default in the operator.
      repairs() {},
    };
    for (const action of [...recordActions, ...clusterActions]) actions[action]();
  }

  /** Returns the name that its node will have. */
  claim({ pool, templateHash, revision, reason, offerings, requests, pods, drivers, replaces }) {
    const name = `${pool}-${String(++this.#serial).padStart(3, '0')}`;
    this.store.create({
      apiVersion,
      kind: 'NodeClaim',
      metadata: { name: `${name}-claim`, labels: { [labels.pool]: pool } },
      spec: { pool, templateHash, revision, reason, offerings, requests, pods, drivers, replaces },
    });
    return name;
  }

  act() {
    for (const pool of this.store.cluster.pools.values()) {
      if (pool.deleting) this.#release(pool);
      else this.#recordRevision(pool);
    }
    for (const claim of this.store.list('NodeClaim')) this.#reconcile(claim);
    for (const { name, labels, draining } of this.store.cluster.nodes.values()) {
      const pool = draining && replacerOf(this.store.cluster.pools.values(), labels);
      if (pool) this.#change(name, this.#drain(name, pool) ? change.markVacated : change.unmarkVacated);
    }
  }

  #change(name, edit) {
    const node = this.store.get('Node', name);
    this.store.patch(node, edit(node));
  }

  #revisionsOf(pool) {
    return this.store
      .list('ControllerRevision')
      .filter((it) => it.metadata.labels[labels.pool] === pool.name);
  }

  #recordRevision(pool) {
    const { store } = this;
    const template = store.cluster.templates.get(pool.spec.templateRef.name)?.spec;
    if (!template || pool.invalid) return;
    const { images } = this.machines;
    const { hash, blueprint } = committedRevision(pool, template);
    const known = [...store.cluster.revisions.values()].filter((it) => it.pool === pool.name);
    const choice = chooseRevision(known, hash, pool.spec.rollout.followImage ? images : undefined);
    if (choice.type === 'keep') return;
    const revision = newestRevisionNumber(this.#revisionsOf(pool)) + 1;
    const notes = { [annotations.activatedAt]: timestamp(store.now) };
    if (choice.type === 'reactivate') {
      const cleared = choice.revision.verdict?.result === 'Good' ? {} : { [annotations.verdict]: null };
      const metadata = { annotations: { ...notes, ...cleared } };
      store.patch(store.get('ControllerRevision', choice.revision.name), { metadata, revision });
      return;
    }
    const name = revisionName(pool.name, hash, images);
    store.create({
      ...{ apiVersion: 'apps/v1', kind: 'ControllerRevision', revision },
      metadata: { name, namespace: 'poolwright', labels: { [labels.pool]: pool.name }, annotations: notes },
      data: { templateHash: hash, blueprint, images },
    });
  }

  #release(pool) {
    const { store } = this;
    if (store.list('NodeClaim').some(({ spec }) => spec.pool === pool.name)) return;
    if (this.#reports.find(({ name }) => name === pool.name)?.awaitsTrial) return;
    for (const object of [...this.#revisionsOf(pool), store.get('NodePool', pool.name)]) store.delete(object);
  }

  #reconcile(claim) {
    const { store, machines } = this;
    const { name, deletionTimestamp } = claim.metadata;
    const pool = store.cluster.pools.get(claim.spec.pool);
    const revision = store.cluster.revisions.get(claim.spec.revision);
    if (!claim.status && !deletionTimestamp) {
      const request = launchRequest(claim, revision, undefined);
      const status = machines.launch(claim, { ...request, startupTaints: revision.blueprint.startupTaints });
      return store.patch(claim, status && { status });
    }
    const machine = machines.running.find((each) => each.claim === name);
    const node = store.get('Node', claim.status?.nodeName ?? machine?.node);
    if (!node) return deletionTimestamp && this.#end(claim);
    const nodeName = node.metadata.name;
    if (!machine) return this.#end(claim, node);
    if (pool?.deleting && pool.spec.deletionPolicy === 'Orphan' && change.hasOpened(node)) {
      this.#change(nodeName, change.disown);
      return store.delete(claim);
    }
    // The planner replaces a sound node that was deleted by hand, and then marks it.
    const { ready, draining } = store.cluster.nodes.get(nodeName);
    const isDeleted = deletionTimestamp || node.metadata.deletionTimestamp;
    if (isDeleted && pool && change.hasOpened(node) && ready && !draining && !claim.status.interrupted)
      return;
    if (
      deletionTimestamp ||
      node.metadata.deletionTimestamp ||
      (pool?.deleting && pool.spec.deletionPolicy === 'Orphan')
    ) {
      store.markDeleted(claim);
      this.#change(nodeName, change.startDrain({ reason: 'Deleted', message: '' }, store.now));
    } else if (change.isUnregistered(node)) {
      const facts = { labels: {}, taints: [], poolAnnotations: {}, revision: claim.spec.revision };
      this.#change(nodeName, change.register(facts));
      store.patch(claim, { status: { nodeName } });
    }
    if (!store.cluster.nodes.get(nodeName).draining || !this.#drain(nodeName, pool, claim)) return;
    store.markDeleted(claim);
    if (deletionTimestamp && store.reached(Date.parse(deletionTimestamp) + 5000)) this.#end(claim, node);
  }

  /** Returns whether the node is empty. */
  #drain(name, pool, claim?) {
    const { store, workloads } = this;
    const { draining, ready, returns } = store.cluster.nodes.get(name);
    const plan = planDrain({
      pods: [...store.cluster.pods.on(name)].map((pod) => store.get('Pod', shortName(pod))),
      now: store.now,
      deadline: draining.since + parseDuration(pool?.spec.disruption.drainTimeout ?? 'Never'),
      since: draining.since,
      returns,
      nodeReady: ready,
      kubeletDead: !ready,
      interrupted: claim?.status.interrupted === true,
      isVoluntary:
        draining.reason === 'Deleted'
          ? pool && ready
          : !claim?.metadata.deletionTimestamp && draining.reason !== 'Unhealthy',
      jobs: {
        until: jobsWaitUntil(store.cluster.nodes.get(name), pool?.spec.disruption),
        mustFinish: (pod) =>
          mustFinish(pod, store.cluster.nodes.get(name), (job) => store.cluster.retriedJobs.has(job)),
      },
    });
    if (plan.returns) this.#change(name, change.noteReturns(plan.returns));
    plan.evictOneOf.some((pod) => workloads.evict(pod.metadata.name));
    for (const pod of plan.evict) workloads.evict(pod.metadata.name);
    for (const { pod } of plan.remove) workloads.remove(pod);
    store.reached(plan.lookAgainAt);
    return plan.done;
  }

  #end(claim, node) {
    const { store } = this;
    this.machines.terminate(claim.metadata.name);
    const csiNode = node && store.get('CSINode', node.metadata.name);
    for (const object of [node, csiNode, claim]) if (object) store.delete(object);
  }
}
