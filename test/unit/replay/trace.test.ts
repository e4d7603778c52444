import assert from 'node:assert/strict';
import { InputError } from '../../../gitops/load/index.js';
import { parseTrace } from '../../../operator/replay/trace/index.js';
import { pdb } from '../../support/objects/index.js';
import { header, service, traceText, workload } from '../../support/workloads/traces.js';

const web = { at: 0, apply: service('web', 2) };
const scale = (more) => ({ at: 5, scale: 'Deployment/default/web', replicas: 3, ...more });
const parse = (text) => parseTrace('t.jsonl', text);
const textOf = (...lines) =>
  lines.map((line) => (typeof line === 'string' ? `${line}\n` : traceText([line]))).join('');
const job = (name, spec) => workload('Job', name, { spec });

describe('reading a trace', () => {
  const badLines = {
    'this is not a JSON object; put one whole object on each line': '{"at": 5,, "delete": "x"}',
    'at is missing; give it in seconds': scale({ at: undefined }),
    'at is "5"; give a number of seconds': scale({ at: '5' }),
    'at is -1': scale({ at: -1 }),
    'unknown field "replica"; did you mean "replicas"?': {
      at: 5,
      scale: 'Deployment/default/web',
      replica: 3,
    },
    'it has none of apply, scale and delete': { at: 5 },
    'it has 2 of apply, scale and delete': { at: 5, apply: web.apply, delete: 'Deployment/default/web' },
    '"runsFor" means nothing beside scale': scale({ runsFor: 3 }),
    'replicas is 1.5; give a whole number': scale({ replicas: 1.5 }),
    'which does not exist at that time; did you mean "Deployment/default/web"?': scale({
      scale: 'Deployment/default/wbe',
    }),
    'a Deployment has no runsFor': { ...web, runsFor: 3 },
    'runsFor is null': { at: 5, apply: job('a'), runsFor: null },
    'cannot apply the kind "Deploymnet"; did you mean "Deployment"?': {
      at: 5,
      apply: { ...web.apply, kind: 'Deploymnet' },
    },
    'has the apiVersion "apps/v1beta1"; give apps/v1': {
      at: 5,
      apply: { ...web.apply, apiVersion: 'apps/v1beta1' },
    },
    'metadata.name is missing': { at: 5, apply: { ...web.apply, metadata: {} } },
    'Deployment default/api: spec.template is missing': {
      at: 5,
      apply: workload('Deployment', 'api', { spec: { template: undefined } }),
    },
    'spec.replicas must be a number': { at: 5, apply: service('api', 'two') },
    'containers[0].resources.requests.cpu: "lots"': { at: 5, apply: service('api', 1, { cpu: 'lots' }) },
    'spec.maxUnavailable is not valid; give a whole number or a percentage': {
      at: 5,
      apply: pdb('web', { maxUnavailable: 'half' }),
    },
    'spec.minAvailable is not valid; give at most 100%': {
      at: 5,
      apply: pdb('web', { minAvailable: '150%' }),
    },
    'it has both minAvailable and maxUnavailable; keep one': {
      at: 5,
      apply: pdb('web', { minAvailable: 1, maxUnavailable: 1 }),
    },
    'it has no container': { at: 5, apply: workload('Deployment', 'api', { containers: [] }) },
    'its pods have the restartPolicy "Never"; remove that, or apply a Job': {
      at: 5,
      apply: service('api', 1, { restartPolicy: 'Never' }),
    },
    'a second trace begins here': header(60),
    'more than the limit of 50000 pods': scale({ replicas: 1e9 }),
    'more than the limit of 1000000 completions': {
      at: 5,
      apply: job('a', { completions: 1e9 }),
      runsFor: 0,
    },
  };
  for (const [message, line] of Object.entries(badLines))
    it(`says: ${message}`, () => {
      assert.throws(
        () => parse(textOf(header(60), web, '', line, scale())),
        (error) =>
          error instanceof InputError &&
          error.message.startsWith('t.jsonl:4: ') &&
          error.message.includes(message),
      );
    });

  for (const [message, first] of Object.entries({
    'this is not the header of a trace': web,
    'this trace has version 2, and this release reads 1; upgrade poolwright': { ...header(60), version: 2 },
    'start is "Monday"': header(60, 'Monday'),
    'seconds is missing': header(),
    'seconds is over the limit of 366 days': header(1e12),
  }))
    it(`says of a header: ${message}`, () => {
      assert.throws(() => parse(textOf(first, web)), {
        message: new RegExp(`^t.jsonl:1: ${message}[^\n]*$`),
      });
    });

  it('takes a space between the date and the time of its start', () => {
    assert.equal(parse(textOf(header(60, '2026-12-01 01:00:00+01:00'))).start, Date.UTC(2026, 11, 1));
  });

  it('refuses an empty file, lines out of order, and a scale after a delete', () => {
    assert.throws(() => parse('\n'), /the file is empty/);
    assert.throws(
      () => parse(textOf(header(60), web, scale(), scale({ at: 4 }))),
      /:4: at is 4, and an earlier line has 5/,
    );
    const gone = { at: 1, delete: 'Deployment/default/web' };
    assert.throws(() => parse(textOf(header(60), web, gone, scale())), /:4: .*does not exist at that time/);
  });

  it('counts Jobs against the limit of pods only while they would run', () => {
    const jobs = (at) =>
      [0, at].map((time) => ({ at: time, apply: job(`at-${time}`, { parallelism: 30_000 }), runsFor: 10 }));
    assert.equal(parse(textOf(header(60), ...jobs(10))).events.length, 2);
    assert.throws(() => parse(textOf(header(60), ...jobs(9))), /limit of 50000 pods/);
  });

  it('opens a file that was cut off at any place in its last line', () => {
    const last = JSON.stringify({ at: 9, apply: service('a"}\\', 1) });
    for (let length = 1; length < last.length; length++) {
      const { events, warnings } = parse(textOf(header(60), web) + last.slice(0, length));
      assert.deepEqual([events.length, warnings.map(({ reason }) => reason)], [1, ['LastLineCutOff']]);
    }
  });

  it('refuses a last line that is whole and wrong, and a cut line that is not the last', () => {
    assert.throws(() => parse(textOf(header(60), web, '{"at": 5,}')), /:3: this is not a JSON object/);
    assert.throws(() => parse(textOf(header(60), web, '{"at": 5', scale())), /:3: this is not a JSON object/);
  });

  it('never quotes a line that it cannot parse', () => {
    assert.throws(
      () => parse(textOf(header(60), '{"env": hunter2}', web)),
      ({ message }) => !message.includes('hunter2'),
    );
  });

  it('warns of a Job that is applied again once it has finished, as that starts nothing', () => {
    const run = (at) => ({ at, apply: job('nightly'), runsFor: 10 });
    const reasons = (...lines) => parse(textOf(header(60), ...lines)).warnings.map(({ reason }) => reason);
    assert.deepEqual(reasons(run(0), run(30), run(50)), ['AppliedAgain']);
    assert.deepEqual(reasons(run(0), { at: 30, delete: 'Job/default/nightly' }, run(30)), []);
    assert.deepEqual(reasons({ at: 0, apply: job('nightly') }, run(30)), []);
  });

  it('leaves out what comes after the end, and says so', () => {
    const { events, warnings } = parse(textOf(header(4), web, scale()));
    assert.deepEqual([events.length, warnings[0].reason], [1, 'EventsAfterEnd']);
  });
});
