import assert from 'node:assert/strict';
import fc from 'fast-check';
import { selects } from '../../../operator/sdk/selector.js';
import { refuse, setUp, Widget } from './fake-server.js';

function cached(options = {}) {
  const world = setUp();
  const cache = world.operator.cache(Widget, options);
  const changes = [];
  const show = (widget) => (widget ? `${widget.metadata.name}${widget.spec.size ?? ''}` : '-');
  cache.onChange((before, after) => changes.push(`${show(before)}>${show(after)}`));
  const watches = () => world.server.requests.filter(({ query }) => query.watch);
  return { ...world, cache, changes, watches, contents: () => cache.list().map(show).sort() };
}
const sized = (size) => ({ spec: { size } });

describe('a cache', () => {
  it('lists in pages, then follows the watch', async () => {
    const { server, start, clock, changes, cache } = cached();
    server.pageSize = 2;
    for (const name of 'abc') server.put('widgets', name, { metadata: { managedFields: [{}] } });
    await start();
    server.put('widgets', 'a', sized(1));
    server.remove('widgets', 'b');
    await clock.advance();
    assert.deepEqual(changes, ['->a', '->b', '->c', 'a>a1', 'b>-']);
    assert.equal(cache.get('c').kind, 'Widget');
    assert.ok(!('managedFields' in cache.get('c').metadata));
  });

  it('hands out objects that nobody can change, at any depth, and leaves the answer of a write to its caller', async () => {
    const { server, start, cache, operator } = cached();
    server.put('widgets', 'a', { spec: { size: 1, parts: [{ name: 'lid' }] } });
    await start();
    const answer = await operator.client.patch(Widget, 'a', { spec: { size: 2 } });
    answer.spec.size = 3;
    const { spec } = cache.get('a');
    assert.throws(() => Object.assign(spec, { size: 4 }), TypeError);
    assert.throws(() => spec.parts.pop(), TypeError);
    assert.throws(() => Object.assign(spec.parts[0], { name: 'base' }), TypeError);
    assert.deepEqual(cache.get('a').spec, { size: 2, parts: [{ name: 'lid' }] });
  });

  it('shares one watch among transforms, and keeps indexes current', async () => {
    const { operator, server, start, clock, watches, cache } = cached();
    const colours = operator.cache(Widget, {
      transform: ({ metadata, spec }) => ({ name: metadata.name, colour: spec.colour }),
      indexes: { colour: (widget) => widget.colour?.split('+') },
    });
    assert.equal(operator.cache(Widget), cache);
    for (const name of 'abc') server.put('widgets', name, { spec: { colour: 'red' } });
    await start();
    server.put('widgets', 'a', { spec: { colour: 'blue+green' } });
    server.remove('widgets', 'b');
    await clock.advance();
    assert.deepEqual(colours.byIndex('colour', 'red'), [{ name: 'c', colour: 'red' }]);
    assert.deepEqual(colours.byIndex('colour', 'green'), [{ name: 'a', colour: 'blue+green' }]);
    assert.equal(watches().length, 1);
  });

  it('resumes from a bookmark without listing again', async () => {
    const { server, start, clock, watches } = cached();
    await start();
    server.endWatches('{"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"77"}}}\n');
    await clock.advance();
    assert.equal(watches()[1].query.resourceVersion, '77');
    assert.equal(server.requests.length, 3);
  });

  it('lists again after a 410, and reports a reused name as a deletion and a creation', async () => {
    const { server, start, clock, changes } = cached();
    for (const name of 'abc') server.put('widgets', name);
    await start();
    server.lagging = true;
    server.remove('widgets', 'a');
    server.remove('widgets', 'b');
    server.put('widgets', 'b', sized(2));
    server.forgetHistory();
    server.endWatches();
    await clock.advance(2000);
    assert.deepEqual(changes.slice(3), ['a>-', 'b>-', '->b2']);
  });

  for (const line of [
    '{"type":"ADD',
    'null',
    '{"type":"ERROR"}',
    '{"type":"ADDED","object":{}}',
    '{"type":"BOOKMARK","object":{"metadata":{}}}',
    '{"type":"ADDED","object":{"metadata":{"resourceVersion":"900"}}}',
    '{"type":"RENAMED","object":{"metadata":{"name":"b","resourceVersion":"900"}}}',
  ])
    it(`lists again after the line ${line}`, async () => {
      const { server, start, clock, contents } = cached();
      await start();
      server.lagging = true;
      server.put('widgets', 'a');
      server.endWatches(`${line}\n`);
      await clock.advance(1000);
      assert.deepEqual(contents(), ['a']);
    });

  it('backs off through an outage, and then catches up', async () => {
    const { server, start, clock, contents, watches } = cached();
    await start();
    server.down = true;
    server.endWatches();
    server.put('widgets', 'a');
    await clock.advance(60_000);
    assert.ok(watches().length < 25);
    server.down = false;
    await clock.advance(10_000);
    assert.deepEqual(contents(), ['a']);
  });

  it('lists at once when a server that is back cannot resume, and backs off if that does not help', async () => {
    const { server, start, clock } = cached();
    await start();
    server.down = true;
    server.endWatches();
    await clock.advance(60_000);
    server.down = false;
    const asked = [];
    const send = server.send.bind(server);
    server.send = async (request) => {
      asked.push(clock.now());
      return request.watch ? { status: 410, body: [JSON.stringify(refuse(410, 'Expired'))] } : send(request);
    };
    await clock.advance(20_000);
    const [resumed, listed, watched, listedAgain] = asked;
    assert.deepEqual([listed, watched], [resumed, resumed]);
    assert.ok(listedAgain >= watched + 5000);
  });

  it('stores once what an object has in common with its neighbour, or its last version', async () => {
    const { server, start, clock, cache } = cached();
    for (const name of 'ab') server.put('widgets', name, { spec: { parts: [{ size: 1 }, { name }] } });
    await start();
    const [a, b] = cache.list();
    assert.equal(a.spec.parts[0], b.spec.parts[0]);
    server.put('widgets', 'a', { spec: { parts: [{ size: 2 }, { name: 'a' }] } });
    await clock.advance();
    assert.equal(cache.get('a').spec.parts[1], a.spec.parts[1]);
    assert.deepEqual(b.spec.parts, [{ size: 1 }, { name: 'b' }]);
  });

  it('waits as long as a refused watch asks', async () => {
    const { server, start, clock, watches } = cached();
    const send = server.send.bind(server);
    server.send = async (request) => ({
      ...(await send(request)),
      ...(request.watch && { status: 429, retryAfter: 8, body: ['Busy'] }),
    });
    await start();
    await clock.advance(7999);
    assert.equal(watches().length, 1);
    await clock.advance(1);
    assert.equal(watches().length, 2);
  });

  it('spreads the retries of caches that one outage broke', async () => {
    const { operator, server, clock, start } = setUp();
    for (let index = 0; index < 10; index++) operator.cache(Widget, { labelSelector: `part=p${index}` });
    await start();
    const moments = new Set();
    server.send = () => (moments.add(clock.now()), Promise.reject(new Error('connect ECONNREFUSED')));
    server.endWatches();
    await clock.advance(250);
    assert.ok(moments.size > 1);
  });

  it('replaces a connection that has gone silent', async () => {
    const { start, clock, watches } = cached();
    await start();
    const seconds = Number(watches()[0].query.timeoutSeconds);
    await clock.advance(seconds * 1000);
    assert.equal(watches().length, 1);
    await clock.advance(5000);
    assert.equal(watches().length, 2);
  });

  it('outlives a handler, a transform and an index that throw', async () => {
    const fail = () => assert.fail('odd');
    const { server, start, clock, cache, contents, logged } = cached({
      transform: (widget) => (widget.spec.size === 2 ? fail() : widget),
      indexes: { broken: fail },
    });
    cache.onChange(fail);
    await start();
    server.put('widgets', 'a', sized(1));
    server.put('widgets', 'a', sized(2));
    server.put('widgets', 'b');
    await clock.advance();
    assert.deepEqual(contents(), ['a1', 'b']);
    assert.equal(new Set(logged.map(({ message }) => message)).size, 3);
  });

  it('fails the start with the cause: an unreachable cluster, or a missing CRD', async () => {
    for (const [fault, cause] of [
      [{ down: true }, /Cannot reach the cluster at https:\/\/fake.test: connect ECONNREFUSED/],
      [{ beforeAnswer: () => refuse(404, 'NotFound') }, /does not serve widgets in example.com\/v1. Install/],
    ]) {
      const { server, start, clock, state, operator } = cached();
      Object.assign(server, fault);
      await start();
      await clock.advance(15_000);
      assert.match(state.error.message, cause);
      await assert.rejects(operator.ready, cause);
      assert.equal(clock.pending, 0);
    }
  });
});

describe('own writes', () => {
  it('reach handlers before they resolve, and late events never undo them', async () => {
    const { server, client, start, clock, changes } = cached();
    await start();
    server.lagging = true;
    await client.create(Widget, { metadata: { name: 'a' }, ...sized(1) });
    await client.patch(Widget, 'a', sized(2));
    await client.delete(Widget, 'a');
    await client.create(Widget, { metadata: { name: 'a' }, ...sized(3) });
    const expected = ['->a1', 'a1>a2', 'a2>-', '->a3'];
    assert.deepEqual(changes, expected);
    server.deliver();
    await clock.advance();
    assert.deepEqual(changes, expected);
  });

  it('do not restore an object that the watch has since seen deleted', async () => {
    const { server, client, start, clock, changes } = cached();
    await start();
    server.beforeAnswer = () => {
      server.remove('widgets', 'a');
      return clock.advance();
    };
    await client.create(Widget, { metadata: { name: 'a' }, spec: {} });
    assert.deepEqual(changes, ['->a', 'a>-']);
  });

  it('survive a listing that began before them', async () => {
    const { server, client, start, clock, contents } = cached();
    for (const name of 'ab') server.put('widgets', name);
    server.lagging = true;
    server.beforeAnswer = ({ method }) => (method === 'GET' ? clock.sleep(100) : undefined);
    await start();
    await client.patch(Widget, 'a', sized(1));
    await client.delete(Widget, 'b');
    await client.create(Widget, { metadata: { name: 'c' }, spec: {} });
    await clock.advance(100);
    assert.deepEqual(contents(), ['a1', 'c']);
  });

  it('move an object out of and into a selection', async () => {
    const { server, client, start, clock, changes } = cached({ labelSelector: '!hidden' });
    server.put('widgets', 'a');
    await start();
    server.lagging = true;
    server.put('widgets', 'a', sized(1));
    await client.patch(Widget, 'a', { metadata: { labels: { hidden: 'yes' } } });
    server.deliver(1);
    await clock.advance();
    await client.patch(Widget, 'a', { metadata: { labels: { hidden: null } } });
    assert.deepEqual(changes, ['->a', 'a>-', '->a1']);
  });

  it('leave the cache alone in a dry run, and when the caller changes the answer', async () => {
    const { server, client, start, contents } = cached();
    await start();
    server.lagging = true;
    await client.create(Widget, { metadata: { name: 'a' }, spec: {} }, { dryRun: true });
    (await client.create(Widget, { metadata: { name: 'b' }, spec: {} })).spec.size = 9;
    assert.deepEqual(contents(), ['b']);
  });

  it('never go back in time, and end up as the server has it, whatever the lag', async () => {
    const step = fc.tuple(
      fc.constantFrom('put', 'remove', 'write', 'delete', 'deliver', 'forget'),
      fc.constantFrom('a', 'b'),
    );
    const property = fc.asyncProperty(fc.array(step, { minLength: 10, maxLength: 30 }), async (steps) => {
      const { server, client, start, clock, cache, contents } = cached();
      await start();
      server.lagging = true;
      const seen = { a: [], b: [] };
      cache.onChange((_, after) => after && seen[after.metadata.name].push(after.spec.size));
      for (const [size, [action, name]] of steps.entries()) {
        const existing = server.get('widgets', name);
        if (action === 'put') server.put('widgets', name, sized(size));
        if (action === 'remove' && existing) server.remove('widgets', name);
        if (action === 'write') {
          if (existing) await client.patch(Widget, name, sized(size));
          else await client.create(Widget, { metadata: { name }, ...sized(size) });
          assert.equal(cache.get(name).spec.size, size);
        }
        if (action === 'delete' && existing) {
          await client.delete(Widget, existing);
          seen[name].push(size);
          assert.equal(cache.get(name), undefined);
        }
        if (action === 'deliver') server.deliver(1);
        if (action === 'forget') {
          server.forgetHistory();
          server.endWatches();
        }
        if (action === 'deliver' || action === 'forget') await clock.advance(1000);
      }
      server.lagging = false;
      server.deliver();
      await clock.advance(30_000);
      for (const sizes of Object.values(seen))
        assert.deepEqual(
          sizes,
          [...new Set(sizes)].sort((a, b) => a - b),
        );
      assert.deepEqual(
        contents(),
        server
          .all('widgets')
          .map(({ metadata, spec }) => metadata.name + spec.size)
          .sort(),
      );
    });
    await fc.assert(property, { seed: 1, numRuns: 150 });
  });
});

describe('selectors', () => {
  const pod = {
    metadata: { name: 'a', namespace: 'n', labels: { app: 'web', n: '3' } },
    status: { phase: 'Running' },
  };
  const holds = (field, yes, no) => {
    for (const selector of yes) assert.ok(selects({ [field]: selector })(pod), selector);
    for (const selector of no) assert.ok(!selects({ [field]: selector })(pod), selector);
  };

  it('match labels as the server does', () =>
    holds(
      'labelSelector',
      ['', 'app', '!x', 'app==web', 'x!=y', 'app in (db, web),n>2', 'x notin (a)', '!constructor'],
      ['x', '!app', 'app=db', 'app!=web', 'app notin (db,web)', 'app,n<3', 'x='],
    ));

  it('match fields and namespaces as the server does', () => {
    holds('fieldSelector', ['spec.nodeName=', 'status.phase!=Failed,metadata.name=a'], ['spec.nodeName!=']);
    holds('namespace', ['n'], ['other']);
  });

  it('are refused at once when malformed', () => {
    assert.throws(() => cached({ labelSelector: 'app web' }), /"app web" is not a label selector/);
  });
});
