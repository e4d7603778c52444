// The starting points that most tests share.
import { labels } from '../../../crds/index.js';
import { deployment, only, pdb, pool, template } from '../objects/index.js';
import { World } from './world.js';

export const minute = 60_000;

export const disk = (size) => template('default', { disks: [{ device: '/dev/xvda', size }] });

/** A template whose machines have a fault; see `Machines`. */
export const faultyTemplate = (name, fault) => template(name, { userData: `fault: ${fault}` });

/** A pool of one instance type, which holds two pods of 800m, and which only removes empty nodes. */
export const smallPool = (name = 'general', spec = {}) =>
  pool(name, {
    requirements: [only(labels.instanceType, 'compute.small')],
    consolidation: { policy: 'WhenEmpty' },
    ...spec,
  });

export const web = (replicas, options = {}) => deployment('web', replicas, { cpu: '800m', ...options });

/** So many settled nodes, full of `web` pods under a budget of one. `budget: null` leaves the budget out. */
export function serving(nodes, spec = {}, { budget = { maxUnavailable: 1 }, start, ...options } = {}) {
  const world = new World({ start }).apply(template(), smallPool('general', spec), web(2 * nodes, options));
  if (budget) world.apply(pdb('web', budget));
  return world.run('10m').forget();
}

export const names = (items) => items.map((item) => item.node ?? item.name);

/** Conditions for `runUntil`. */
export const rolledOut = (world) => world.report().rolledOut.done;
export const halted = (world) => world.report().status.phase === 'Halted';
export const hasEvicted = (world) => world.evictions.length > 0;
export const hasLaunched = (world) => world.launched.length > 0;
export const hasVerdict = (world) => world.all('verdicts').length > 0;

export const warningsOf = (world) => world.step.warnings.map(({ reason }) => reason);
