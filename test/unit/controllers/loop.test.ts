// The loop with a scripted planner, in virtual time.
import assert from 'node:assert/strict';
import { annotations, labels, memorySchema, recordNames } from '../../../crds/index.js';
import { localCatalog } from '../../../operator/cloud/local/index.js';
import { addPlanningController } from '../../../operator/controllers/planning/index.js';
import { createDependencies } from '../../../operator/controllers/shared/index.js';
import { refuse, setUp } from '../sdk/fake-server.js';

const lists =
  'launch placements replace drain cancelDrain blocked open abandon outdatedTaints surplusTaints verdicts queries repairs answers unschedulable warnings pools';
const idle = {
  ...Object.fromEntries(lists.split(' ').map((key) => [key, []])),
  gates: {},
  memory: memorySchema.parse({}),
  lookAgainAt: Infinity,
};
const learned = memorySchema.parse({ zoneKeys: ['zone'] });
const order = (replaces = []) => ({ pool: 'p', offerings: [], replaces });
const removal = (node) => ({ node, pool: 'p', reason: 'Drifted', message: 'Old.' });

/** Each pass takes the next of `script`: part of a Step, or a function that gives one. */
function scripted(script, options = {}) {
  const rig = setUp();
  const { server, operator, clock } = rig;
  const inNamespace = (namespace, more = {}) => ({ metadata: { namespace }, ...more });
  const ours = (notes) => ({
    kind: 'Node',
    metadata: { labels: { [labels.pool]: 'p' }, annotations: notes },
  });
  server.put('nodepools', 'p', { spec: { templateRef: { name: 't' } } });
  server.put('configmaps', recordNames.memory, {
    metadata: { namespace: 'ns', labels: { [labels.record]: 'true' } },
  });
  server.put('nodes', 'new', ours({ [annotations.gated]: 'true' }));
  server.put('nodes', 'old', ours({}));
  server.put('nodes', 'foreign');
  server.put('pods', 'free', inNamespace('default'));
  server.put('pods', 'preempting', inNamespace('default', { status: { nominatedNodeName: 'old' } }));
  server.put('persistentvolumeclaims', 'data', inNamespace('default'));

  const deps = createDependencies(operator, undefined as never, 'ns');
  deps.plannerStatus.catalog = localCatalog;
  const requests = [];
  const handle = { trigger() {} };
  addPlanningController(operator, deps, {
    steer: true,
    repairPinnedVolumes: false,
    nodeClaims: handle,
    pools: handle,
    startPlanner: () => ({
      async plan(request) {
        requests.push(request);
        const next = script.shift();
        return { step: { ...idle, ...(typeof next === 'function' ? await next(clock) : next) }, unread: [] };
      },
      async close() {},
    }),
    ...options,
  });
  const writes = () =>
    server.writes
      .filter(({ plural }) => plural !== 'events')
      .map(({ plural, name }) => [plural, name].join(' ').trim());
  return { ...rig, requests, writes, deps };
}

describe('the planning loop', () => {
  const open = [{ node: 'new', steer: ['default/free', 'default/preempting'] }];

  it("writes first, steers just before opening but never over another's value, and drains only our nodes", async () => {
    const { start, writes } = scripted([
      { memory: learned, open, drain: [removal('old'), removal('foreign')] },
    ]);
    await start();
    assert.deepEqual(writes(), [`configmaps ${recordNames.memory}`, 'pods free', 'nodes new', 'nodes old']);
  });

  it('steers and repairs only when asked to', async () => {
    const step = { open, repairs: [{ volumeClaim: 'default/data', node: 'old' }] };
    const [plain, asked] = [
      scripted([step], { steer: false }),
      scripted([step], { repairPinnedVolumes: true }),
    ];
    await Promise.all([plain.start(), asked.start()]);
    assert.deepEqual(
      [plain.writes(), asked.writes()],
      [['nodes new'], ['pods free', 'nodes new', 'persistentvolumeclaims data']],
    );
  });

  it('disrupts nothing that it could not record, and still launches for pods', async () => {
    const { start, server, writes } = scripted([
      { memory: learned, launch: [order(), order(['old'])], drain: [removal('old')] },
    ]);
    server.beforeAnswer = ({ method, plural }) =>
      method === 'PATCH' && plural === 'configmaps' ? refuse(403, 'Forbidden') : undefined;
    await start();
    assert.deepEqual(writes().slice(1), ['nodeclaims']);
    assert.deepEqual(server.all('nodeclaims')[0].spec.replaces, []);
  });

  it('drains an interrupted node even when nothing can be recorded, and has the pools say why', async () => {
    const drain = [{ ...removal('old'), reason: 'Interrupted' }];
    const { start, server, writes, deps, clock } = scripted([{ memory: learned, drain }]);
    server.beforeAnswer = ({ method, plural }) =>
      method === 'PATCH' && plural === 'configmaps' ? refuse(403, 'Forbidden') : undefined;
    await start();
    assert.deepEqual(writes().slice(1), ['nodes old']);
    assert.match(deps.plannerStatus.unrecorded, /Forbidden/);
    server.beforeAnswer = undefined;
    await clock.advance(60_000);
    assert.equal(deps.plannerStatus.unrecorded, undefined);
  });

  it('goes on with a step when one part fails, and shows the next pass its own writes', async () => {
    const { start, server, writes, clock, requests } = scripted([
      { open, launch: [order()], drain: [removal('old')] },
    ]);
    server.lagging = true;
    server.beforeAnswer = ({ name }) => (name === 'free' ? refuse(500, 'InternalError') : undefined);
    await start();
    assert.deepEqual(writes(), ['pods free', 'nodes new', 'nodeclaims', 'nodes old']);
    await clock.advance(200);
    assert.deepEqual(
      requests[1].deltas.map(({ object }) => object.kind),
      ['Node', 'NodeClaim', 'Node'],
    );
  });

  it('asks for a claim whose create got no answer ten times a second at most, while the watch lags', async () => {
    const { start, server, clock } = scripted([{ launch: [order()], drain: [removal('old')] }]);
    server.lagging = true;
    const reads = () =>
      server.requests.filter(
        ({ plural, method, name }) => method === 'GET' && plural === 'nodeclaims' && name,
      ).length;
    server.beforeAnswer = ({ method }) => {
      server.down = reads() > 100;
      return method === 'POST' ? refuse(504, 'Timeout') : undefined;
    };
    await start();
    await clock.advance(5000);
    assert.ok(reads() > 0 && reads() <= 50, `${reads()} reads`);
  });

  it('rebuilds a planner that crashed from the caches', async () => {
    const { start, clock, requests } = scripted([
      (at) => ({ lookAgainAt: at.now() + 5000 }),
      () => assert.fail('Out of memory.'),
    ]);
    await start();
    await clock.advance(6000);
    const [first, second, third] = requests;
    assert.deepEqual([second.now - first.now, second.deltas, second.catalog], [5000, [], undefined]);
    assert.deepEqual(
      [third.deltas, third.catalog, third.watchedSince],
      [first.deltas, localCatalog, third.now],
    );
  });

  it('wakes only the pools whose report has changed, come or gone', async () => {
    const woken = [];
    const reports =
      (...pools) =>
      (at) => ({ pools: pools.map((pool) => ({ ...pool, status: {} })), lookAgainAt: at.now() + 1000 });
    const { start, clock } = scripted(
      [
        reports({ name: 'same' }, { name: 'changed' }, { name: 'gone' }),
        reports({ name: 'same' }, { name: 'changed', generation: 2 }, { name: 'new' }),
      ],
      { pools: { trigger: (name) => woken.push(name) } },
    );
    await start();
    assert.deepEqual(woken.splice(0), ['same', 'changed', 'gone']);
    await clock.advance(1000);
    assert.deepEqual(woken, ['changed', 'gone', 'new']);
  });

  it('rests for as long as a pass took', async () => {
    const { start, clock, server, requests } = scripted([(at) => at.sleep(3000)]);
    await start();
    server.put('nodes', 'old', { spec: { unschedulable: true } });
    await clock.advance(10_000);
    assert.deepEqual(
      requests.map(({ now }) => now - requests[0].now),
      [0, 6000],
    );
  });
});
