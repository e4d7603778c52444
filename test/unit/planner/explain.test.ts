import assert from 'node:assert/strict';
import { explainNode, explainPod } from '../../../operator/planner/index.js';
import * as w from '../../support/world/index.js';
import { disk, serving } from '../../support/world/index.js';

const text = ({ summary, details }) =>
  [summary, ...details.map((it) => `${it.topic}: ${it.message}`)].join('\n');
const aboutNode = (world, name) => text(explainNode(world.snapshot, name));
const aboutPod = (world, name) => text(explainPod(world.snapshot, `default/${name}`));

describe('explaining a node', () => {
  it('says what it is, why it came and why it stays, by its own name or its claim', () => {
    const world = serving(1);
    assert.match(
      aboutNode(world, 'general-001'),
      /compute.small.* 0.08 an hour\ncame: 10m ago, for default\/web-0.*\ntrial: Good after .*\nstays: .*WhenEmpty/,
    );
    assert.equal(aboutNode(world, 'general-001-claim'), aboutNode(world, 'general-001'));
  });

  it('follows it through a roll', () => {
    const world = serving(2).apply(disk('30Gi')).run('10s');
    assert.match(aboutNode(world, 'general-001'), /goes: Drifted.*\nblocked: the new hash must stand/);
    world.runUntil(w.hasLaunched);
    assert.match(aboutNode(world, 'general-001'), /waits: for its replacement general-003/);
    assert.match(
      aboutNode(world, 'general-003-claim'),
      /to replace general-001 \(Drifted\)\nboots: waiting for the machine/,
    );
    world.runUntil(w.hasEvicted);
    assert.match(aboutNode(world, 'general-001'), /drains: .*Drifted/);
    assert.match(aboutNode(world.run('1m'), 'general-002'), /waits: for the canary/);
  });

  it('names the moved pod that it waits for', () => {
    const world = serving(2, { rollout: { canary: 0 } }, { budget: null })
      .apply(disk('30Gi'))
      .runUntil(w.hasEvicted);
    assert.match(aboutNode(world, 'general-002'), /waits: for the moved pod default\/web/);
  });

  it('says that a halted roll keeps it', () => {
    const world = serving(2).apply(w.faultyTemplate('default', 'NeverJoins')).runUntil(w.halted);
    assert.match(aboutNode(world, 'general-001'), /outdated: .*halted/);
  });

  it('tells a foreign node, a departed one and an unknown one apart', () => {
    const { snapshot, now } = serving(0).apply(w.node('theirs'));
    const came = { at: now - 7_200_000, reason: 'PendingPods', message: 'For default/web.' };
    const went = { at: now - 60_000, reason: 'Empty', message: 'It held no pod.' };
    const history = [{ node: 'old', claim: 'c', pool: 'general', offering: 'm5.large', came, went }];
    assert.match(explainNode(snapshot, 'theirs').summary, /belongs to no pool/);
    assert.match(
      text(explainNode(snapshot, 'old', history)),
      /has gone\ncame: 2h ago.*\nwent: 1m ago, Empty/,
    );
    assert.equal(explainNode(snapshot, 'never', history), undefined);
  });
});

describe('explaining a pod', () => {
  it('follows it from a booting node to its place', () => {
    const world = serving(0).apply(w.pod('job')).run('10s');
    assert.match(aboutPod(world, 'job'), /will run on general-001.*is booting/);
    assert.equal(aboutPod(world.run('1m'), 'job'), 'is bound to general-001');
    assert.equal(explainPod(world.snapshot, 'default/none'), undefined);
  });

  it('names what rules out each pool', () => {
    const world = serving(1, { limits: { nodes: 1 } });
    world
      .apply(w.smallPool('tainted', { taints: [{ key: 'gpu', effect: 'NoSchedule' }] }), w.pod('job'))
      .run('10s');
    assert.match(aboutPod(world, 'job'), /^cannot run.*\npool general: .*limit.*\npool tainted: .*gpu/);
  });

  it('says that a gated pod is not demand', () => {
    const world = serving(0)
      .apply(w.pod('job', { schedulingGates: [{ name: 'quota' }] }))
      .run('10m');
    assert.deepEqual([/scheduling gate/.test(aboutPod(world, 'job')), world.launched], [true, []]);
  });
});
