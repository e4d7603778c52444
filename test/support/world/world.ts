import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { annotations, parseDuration, recordNames } from '../../../crds/index.js';
import { localCatalog } from '../../../operator/cloud/local/catalog.js';
import { Controllers, record } from '../../../operator/replay/model/controllers.js';
import { Loop } from '../../../operator/replay/model/loop.js';
import { Cluster } from '../../../operator/snapshot/cluster.js';
import { Differences } from './differences.js';
import { Machines } from './machines.js';
import { Scheduler } from './scheduler.js';
import { Store, timestamp } from './store.js';
import { isReady, Workloads } from './workloads.js';

/** A cluster in virtual time: the model of `poolwright replay`, with faults, and with what people do to it. */
export class World {
  /** Every step, with its time as `at`. */
  steps = [];
  /** After each instant at which anything happened: `{at, ready, draining, nodes}`, with Ready pods by app. */
  timeline = [];
  /** Called with each step before it is carried out. */
  onStep = () => {};
  #loop;

  constructor({ catalog = localCatalog, start = '2026-01-05T12:00:00Z', bootSeconds } = {}) {
    this.catalog = catalog;
    this.store = new Store(Date.parse(start));
    this.cloud = new Machines(this.store, catalog, bootSeconds);
    this.differences = new Differences(this.store, this.cloud);
    this.workloads = new Workloads(this.store, this.cloud);
    this.scheduler = new Scheduler(this.store);
    this.controllers = new Controllers(this.store, this.cloud, this.workloads);
    this.#loop = new Loop({
      ...{ store: this.store, catalog, gatherMs: 0 },
      actors: [this.cloud, this.differences, this.controllers, this.workloads, this.scheduler],
      carryOut: (step) => this.#carryOut(step),
      onInstant: () => this.#noteInstant(),
    });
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
    this.#loop.restart();
    return this;
  }

  // Time.

  /** Takes a duration such as `10m`. */
  run(duration) {
    this.#loop.runTo(this.now + parseDuration(duration));
    return this;
  }

  /** Stops at the first instant after which the condition holds, and fails if none comes in time. */
  runUntil(condition, within = '3h') {
    const reached = this.#loop.runTo(this.now + parseDuration(within), () => condition(this));
    assert.ok(reached, `not within ${within}: ${condition}\n${this.story()}`);
    return this;
  }

  #carryOut(planned) {
    const step = { ...planned, at: this.now };
    this.steps.push(step);
    this.onStep(step);
    this.controllers.carryOut(step);
  }

  #noteInstant() {
    const { store } = this;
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
    const { catalog, now } = this;
    return { cluster: this.store.cluster, catalog, now, watchedSince: this.#loop.watchedSince };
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
    return all.filter(
      ({ role, labels }) => ['workload', 'expendable'].includes(role) && (!app || labels.app === app),
    );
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
