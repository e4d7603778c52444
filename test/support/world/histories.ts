// Random histories of a small cluster, for property tests.
import fc from 'fast-check';
import { labels } from '../../../crds/index.js';
import * as w from './index.js';

export const scenario = fc.record({
  budget: fc.constantFrom(1, 2, '30%'),
  maxSurge: fc.constantFrom(1, 2),
  limit: fc.constantFrom(6, 40),
  canary: fc.constantFrom(1, 1, 2),
  byZone: fc.boolean(),
  minNodes: fc.constantFrom(0, 2),
  policy: fc.constantFrom('WhenEmpty', 'WhenEmptyOrUnderutilized'),
  spreadOver: fc.constantFrom(undefined, labels.zone),
  events: fc.array(
    fc.record({
      what: fc.constantFrom(
        ...[
          'commit',
          'commit',
          'revert',
          'NeverJoins',
          'PodsFail',
          'FailsLater',
          'Rejected',
          'retry',
          'undo',
        ],
        ...['scale', 'pause', 'freeze', 'stockout', 'interrupt', 'fail', 'vanish', 'restart'],
      ),
      pick: fc.nat(7),
      then: fc.constantFrom('5s', '50s', '80s', '4m', '9m', '20m'),
    }),
    { minLength: 3, maxLength: 8 },
  ),
});

export function happen(world, { what, pick }) {
  const opened = world.nodes().filter(({ openedAt }) => openedAt);
  const node = opened[pick % opened.length]?.name;
  const good = world.revisions().filter(({ verdict }) => verdict?.result === 'Good');
  const events = {
    commit: () => world.apply(w.disk(`${30 + pick}Gi`)),
    revert: () => world.apply(w.template()),
    retry: () => world.retry(),
    undo: () => world.undo(good[pick % good.length].name, { now: pick > 3 }),
    scale: () => world.scale('web', 1 + pick),
    pause: () => world.pause(pick > 2),
    freeze: () => world.freeze(pick > 2),
    stockout: () => (world.cloud.isSoldOut = ({ zone }) => pick > 5 || (pick > 2 && zone === 'local-a')),
    interrupt: () => node && world.interrupt(node),
    fail: () => node && world.cloud.setFault(node, 'NotReady'),
    vanish: () => node && world.cloud.terminate(`${node}-claim`),
    restart: () => world.restart(),
  };
  if (what in events) events[what]();
  else world.apply(w.faultyTemplate('default', what));
}

export function worldOf(given) {
  const { budget, maxSurge, limit, canary, byZone, minNodes, policy, spreadOver } = given;
  const spec = { limits: { nodes: limit }, minNodes, rollout: { maxSurge, canary, byZone } };
  const pool = w.smallPool('general', {
    ...spec,
    consolidation: { policy },
    disruption: { budgets: [{ nodes: budget }] },
  });
  const world = new w.World().apply(w.template(), pool, w.web(6, { spreadOver }));
  world.apply(
    w.statefulSet('db', 2, { cpu: '300m' }),
    w.pdb('db', { maxUnavailable: 1, unhealthyPodEvictionPolicy: 'AlwaysAllow' }),
  );
  return world;
}
