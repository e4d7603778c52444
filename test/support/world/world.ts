import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { annotations, parseDuration, recordNames } from '../../../crds/index.js';
import { localCatalog } from '../../../operator/cloud/local/catalog.js';
import { plan } from '../../../operator/planner/index.js';
import { Cluster } from '../../../operator/snapshot/cluster.js';
import { Controllers, record } from './controllers.js';
import { Differences } from './differences.js';
import { Machines } from './machines.js';
import { Scheduler } from './scheduler.js';
import { Store, timestamp } from './store.js';
import { isReady, Workloads } from './workloads.js';

/** More rounds than this at one instant mean that two parts are undoing each other's work. */
const mostRounds = 100;

/**
 * A cluster in virtual time. The planner is asked only after a change and at its own `lookAgainAt`,
 * so a wake-up that it forgets is a roll that hangs.
 */
export class World {
  /** Every step, with its time as `at`. */
  steps = [];
  /** After each instant at which anything happened: `{at, ready, draining, nodes}`, with Ready pods by app. */
  timeline = [];
  /** Called with each step before it is carried out. */
  onStep = () => {};
  #plannedVersion = -1;
  #lookAgainAt = 0;

  constructor({ catalog = localCatalog, start = '2026-01-05T12:00:00Z' } = {}) {
    this.catalog = catalog;
    this.store = new Store(Date.parse(start));
    this.watchedSince = this.now;
    this.cloud = new Machines(this.store, catalog);
    this.differences = new Differences(this.store, this.cloud);
    this.workloads = new Workloads(this.store, this.cloud);
    this.scheduler = new Scheduler(this.store);
    this.controllers = new Controllers(this.store, this.cloud, this.workloads);
  }

  // What people do.

  /** Creates the objects, or replaces their specs. */
  apply(...objects) {
    for (const object of objects) {
      const old = this.store.get(object.kind, object.metadata.name);
      if (!old) this.store.create(object);
      else if (!isDeepStrictEqual(old.spec, object.spec)) {
        const metadata = { ...old.metadata, generation: old.metadata.generation + 1 };
        this.store.put({ ...old, metadata, spec: object.spec });
      }
    }
    return this;
  }

  patch(kind, name, patch) {
    this.store.patch({ kind, metadata: { name } }, patch);
    return this;
  }

  /** Null removes the annotation. */
  annotate(kind, name, key, value) {
    return this.patch(kind, name, { metadata: { annotations: { [key]: value } } });
  }

  scale(name, replicas) {
    return this.patch('ReplicaSet', name, { spec: { replicas } });
  }

  delete(kind, name) {
    const object = this.store.get(kind, name);
    if (['NodePool', 'NodeClaim', 'Node'].includes(kind)) this.store.markDeleted(object);
    else this.store.delete(object);
    return this;
  }

  pause(paused = true, pool = 'general') {
    return this.annotate('NodePool', pool, annotations.paused, paused ? 'true' : null);
  }

  retry(pool = 'general') {
    return this.annotate('NodePool', pool, annotations.retryAt, timestamp(this.now));
  }

  undo(to, { now = false, pool = 'general' } = {}) {
    const undo = { from: this.report(pool).status.templateHash, to, at: this.now, now };
    return this.annotate('NodePool', pool, annotations.undo, JSON.stringify(undo));
  }

  freeze(frozen = true) {
    this.store[frozen ? 'put' : 'delete'](record(recordNames.freeze, { reason: 'incident', at: this.now }));
    return this;
  }

  interrupt(node) {
    return this.patch('NodeClaim', `${node}-claim`, { status: { interrupted: true } });
  }

  /** Launches a machine that no pod asked for, and returns the name that its node will have. */
  launch(instanceType, { pool = 'general', zone = 'local-a', capacityType = 'on-demand' } = {}) {
    this.controllers.act();
    const [{ name, storedHash }] = this.revisions(pool).slice(-1);
    const { offerings } = this.catalog.instanceTypes.find((type) => type.name === instanceType);
    const offering = offerings.find((each) => each.zone === zone && each.capacityType === capacityType);
    const claim = {
      pool,
      revision: name,
      templateHash: storedHash,
      offerings: [{ ...offering, instanceType }],
    };
    return this.controllers.claim(claim);
  }

  /** From now on, each machine that joins differs from its plan as the function says. See `Difference`. */
  differ(of) {
    this.differences.of = typeof of === 'function' ? of : () => of;
    return this;
  }

  /** The operator loses all that it did not write down. */
  restart() {
    this.store.cluster = Cluster.of(this.store.all());
    this.watchedSince = this.now;
    this.#lookAgainAt = 0;
    return this;
  }

  // Time.

  /** Takes a duration such as `10m`. */
  run(duration) {
    this.#runTo(this.now + parseDuration(duration), () => false);
    return this;
  }

  /** Stops at the first instant after which the condition holds, and fails if none comes in time. */
  runUntil(condition, within = '3h') {
    const reached = this.#runTo(this.now + parseDuration(within), condition);
    assert.ok(reached, `not within ${within}: ${condition}\n${this.story()}`);
    return this;
  }

  #runTo(end, condition) {
    for (;;) {
      this.#settleInstant();
      if (condition(this)) return true;
      const next = Math.min(this.store.wakeAt, this.#lookAgainAt);
      this.store.now = Math.min(next, end);
      if (next > end) return false;
    }
  }

  #settleInstant() {
    const { store } = this;
    for (let round = 0; ; round++) {
      if (round > mostRounds) assert.fail(`the world never comes to rest\n${this.story()}`);
      const { version } = store;
      store.wakeAt = Infinity;
      for (const part of [this.cloud, this.differences, this.controllers, this.workloads, this.scheduler])
        part.act();
      if (store.version !== version) continue;
      if (version === this.#plannedVersion && this.now < this.#lookAgainAt) break;
      const step = { ...plan(this.snapshot, 'operate'), at: this.now };
      assert.ok(step.lookAgainAt > this.now, 'the planner asks to be woken in the past');
      this.steps.push(step);
      this.onStep(step);
      this.#plannedVersion = version;
      this.#lookAgainAt = step.lookAgainAt;
      this.controllers.carryOut(step);
      if (store.version === version) break;
    }
    const ready = {};
    for (const { labels } of this.pods().filter(isReady)) ready[labels.app] = (ready[labels.app] ?? 0) + 1;
    const draining = this.nodes().flatMap((node) => (node.draining && node.openedAt ? [node.name] : []));
    this.timeline.push({ at: this.now, ready, draining, nodes: store.cluster.nodeClaims.size });
  }

  // What tests look at.

  get now() {
    return this.store.now;
  }

  get snapshot() {
    const { catalog, now, watchedSince } = this;
    return { cluster: this.store.cluster, catalog, now, watchedSince };
  }

  get step() {
    return this.steps.at(-1);
  }

  get evictions() {
    return this.workloads.evictions;
  }

  get launched() {
    return this.cloud.launched;
  }

  /** Of our running machines, for an hour. */
  get cost() {
    return this.cloud.running.reduce((sum, { offering }) => sum + offering.price, 0);
  }

  /** Forgets the steps, launches, evictions and timeline so far, so that a test sees only what follows. */
  forget() {
    for (const list of [this.steps, this.timeline]) list.splice(0, list.length - 1);
    this.evictions.length = this.launched.length = 0;
    return this;
  }

  /** One part of every step, such as `drain`, each entry with its time as `at`. */
  all(part) {
    return this.steps.flatMap((step) => step[part].map((entry) => ({ ...entry, at: step.at })));
  }

  report(pool = 'general') {
    return this.step.pools.find(({ name }) => name === pool);
  }

  /** NodeRecords, of one pool or of all. */
  nodes(pool) {
    return [...this.store.cluster.nodes.values()]
      .filter((node) => (pool ? node.pool === pool : node.pool !== undefined))
      .sort((a, b) => a.name.localeCompare(b.name));
  }

  /** PodRecords of workloads, of one app or of all. */
  pods(app) {
    const all = [...this.store.cluster.pods.all()];
    return all.filter(({ role, labels }) => role === 'workload' && (!app || labels.app === app));
  }

  /** Oldest first. */
  revisions(pool = 'general') {
    const all = [...this.store.cluster.revisions.values()];
    return all.filter((revision) => revision.pool === pool).sort((a, b) => a.number - b.number);
  }

  ready(app) {
    return this.pods(app).filter(isReady).length;
  }

  fewestReady(app) {
    return Math.min(...this.timeline.map(({ ready }) => ready[app] ?? 0));
  }

  mostDraining() {
    return Math.max(...this.timeline.map(({ draining }) => draining.length));
  }

  /** The most times that any one replica was evicted. */
  mostMoves() {
    const replicas = this.evictions.map(({ replica }) => replica);
    return Math.max(0, ...replicas.map((replica) => replicas.filter((each) => each === replica).length));
  }

  /** The latest decisions, for a failure's message. */
  story(lines = 40) {
    const told = this.steps.flatMap((step) =>
      [
        ...step.verdicts.map(({ revision, verdict }) => `${revision} ${verdict.result}: ${verdict.message}`),
        ...step.launch.map(
          (it) => `launch ${it.instanceType} ${it.zone} of ${it.revision}: ${it.reason} ${it.replaces}`,
        ),
        ...step.open.map(({ node }) => `open ${node}`),
        ...step.drain.map(({ node, reason }) => `drain ${node}: ${reason}`),
        ...step.cancelDrain.map(({ node, message }) => `cancel the drain of ${node}: ${message}`),
        ...step.abandon.map(({ message }) => `abandon: ${message}`),
      ].map((line) => `${timestamp(step.at).slice(11, 19)} ${line}`),
    );
    const pools = this.step.pools.map((it) => `${it.name}: ${it.message}; ${it.rolledOut.message}`);
    return [...told.slice(-lines), ...pools].join('\n');
  }
}
