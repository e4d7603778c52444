// What is fuzzed.
import assert from 'node:assert/strict';
import { Readable } from 'node:stream';
import fc from 'fast-check';
import { formatDuration, parseDuration } from '../../crds/duration.js';
import { amountOf, formatAmount, parseQuantity, QuantityError } from '../../crds/quantity.js';
import { isSchedule, nextStart } from '../../crds/schedule.js';
import { parseManifests, parseObjects } from '../../gitops/load/index.js';
import { LoadedSnapshot } from '../../operator/input/loaded-snapshot.js';
import { preview } from '../../operator/preview/preview.js';
import { planMarkdown } from '../../operator/report/plan-markdown.js';
import { Client } from '../../operator/sdk/client.js';
import { systemClock } from '../../operator/sdk/clock.js';
import { Pod } from '../../operator/sdk/kinds.js';
import { selects } from '../../operator/sdk/selector.js';
import { Store } from '../../operator/sdk/store.js';
import { ApiError } from '../../operator/sdk/transport.js';
import { generate } from '../support/generate/index.js';
import { replayText } from '../support/replay.js';
import { everyField, example, fileOf, files, isPlaced, texts, type Target } from './inputs.js';
import { asJson, editedText, editedValues, rawBytes } from './mutation.js';
import { otherTargets } from './other-targets.js';
import { traceSamples, traceStart } from './trace-samples.js';

function readSnapshot(content: string) {
  const loaded = new LoadedSnapshot();
  loaded.add('input.yaml', parseObjects(fileOf(content)));
  loaded.catalog();
  return loaded;
}

const pools = `${example('pools/template.yaml')}---\n${example('pools/general.yaml')}`;
const snapshot = example('snapshot.json');

const manifestSamples = () => [parseObjects(fileOf(everyField))];

function snapshotSamples() {
  const { catalog, objects, ...header } = JSON.parse(snapshot);
  const small = { ...catalog, instanceTypes: catalog.instanceTypes.slice(0, 2) };
  const generated = [1, 2, 3, 4, 5, 6, 7, 8].map((seed) => generate(seed));
  return [[{ ...header, catalog: small, objects }], ...generated.map((it) => [it.catalog, ...it.objects])];
}

const pod = (resourceVersion: string) => ({
  metadata: { name: 'wéb', namespace: 'default', uid: 'u', resourceVersion, labels: { app: 'a\nb' } },
});
const events = [
  { type: 'ADDED', object: pod('1') },
  { type: 'MODIFIED', object: pod('2') },
  { type: 'BOOKMARK', object: { metadata: { resourceVersion: '3' } } },
  { type: 'DELETED', object: pod('4') },
];
const expiry = {
  type: 'ERROR',
  object: { kind: 'Status', code: 410, reason: 'Expired', message: 'too old' },
};

async function watch(chunks: string[], metadataOnly: boolean) {
  const transport = {
    server: 'fuzz',
    send: async () => ({ status: 200, body: Readable.from(chunks) }),
    close() {},
  };
  const [store, seen] = [new Store(systemClock), []];
  const error = await new Client(transport)
    .watch(Pod, { resourceVersion: '0', metadataOnly }, (type, object) => {
      store.watched(type, object);
      assert.ok(['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK'].includes(type), 'An event of no known type.');
      assert.ok(typeof store.position === 'string' && store.position, 'The watch cannot be resumed.');
      seen.push([type, object]);
    })
    .catch((error) => error);
  // The client reports whatever a watch throws as an outage. This server has none.
  if (error?.cause) throw error.cause;
  return { seen, error };
}

export const targets: Record<string, () => Target> = {
  quantities: () => ({
    inputs: texts('500m|1.5Gi|2e3|.5|+1k|0|1E|8Ei|1e-9', '0|9|.|+|-|e|E|i|Ki|m|n|e99| |\n'),
    run(text) {
      assert.ok(parseQuantity(text) >= 0n);
      for (const resource of ['cpu', 'memory']) {
        const amount = amountOf(resource, text);
        const spelling = formatAmount(resource, amount);
        if (Number.isSafeInteger(amount)) assert.equal(amountOf(resource, spelling), amount);
      }
    },
    refuses: (error) => error instanceof QuantityError,
  }),

  durations: () => ({
    inputs: texts('90s|1h30m|30d|1.5h|250ms|0|Never', '0|9|.|-|ms|s|m|h|d|999999999d| |\n'),
    run(text) {
      const length = parseDuration(text);
      assert.ok(text === 'Never' || (Number.isInteger(length) && length >= 0));
      assert.match(formatDuration(length), /^(Never|(\d+(ms|[smhd])){1,2})$/);
    },
    refuses: (error) => / is not a duration; write /.test(error.message),
  }),

  selectors: () => ({
    inputs: texts(
      'app=web|a.b/c!=d,!canary|tier in (a,b),x notin (c)|n>1|a==',
      ',|(|)|!|=|<| | in |/|.|-|a|0',
    ),
    run: (labelSelector) => assert.equal(typeof selects({ labelSelector })(pod('1')), 'boolean'),
    refuses: (error) => / is not a label selector\. Write /.test(error.message),
  }),

  schedules: () => ({
    inputs: texts(
      '0 9 * * 1-5|*/15 2 29 2 *|0 0 L * *|30 2 * MAR SUN#2|@daily',
      '*|/|-|,|0|1|31|L|W|#|?|+| |FRI',
    ),
    run(schedule) {
      if (!isSchedule(schedule)) throw new Error('refused');
      // The last is within the hour that the end of daylight saving repeats.
      for (const now of [Date.UTC(2026, 2, 29), Date.UTC(2028, 1, 29, 12), Date.UTC(2026, 9, 25, 1, 10)])
        assert.ok(nextStart({ schedule, timeZone: 'Europe/Berlin' }, now) > now, `No start after ${now}.`);
    },
    refuses: (error) => error.message === 'refused',
  }),

  watch: () => ({
    inputs: fc.record({
      text: fc.oneof(
        editedValues([events, [events[0], expiry]]).map(asJson),
        editedText(fc.constant(asJson(events)), ['\n', '\r\n', '{', '[', '"', '\\', 'null\n', '1\n', '{}\n']),
        rawBytes,
      ),
      cuts: fc.array(fc.nat(600)),
      metadataOnly: fc.boolean(),
    }),
    async run({ text, cuts, metadataOnly }) {
      const starts = [0, ...cuts.toSorted((a, b) => a - b)];
      const chunks = starts.map((start, at) => text.slice(start, starts[at + 1]));
      const whole = await watch([text], metadataOnly);
      const cut = await watch(chunks, metadataOnly);
      assert.deepEqual([asJson(cut.seen), cut.error?.message], [asJson(whole.seen), whole.error?.message]);
      if (whole.error) throw whole.error;
    },
    refuses: (error) => error instanceof ApiError && Array.isArray(error.causes),
  }),

  manifests: () => ({
    inputs: files(manifestSamples(), [pools, everyField]),
    run: (content) => parseManifests([fileOf(content)]),
    refuses: isPlaced,
  }),

  snapshots: () => ({ inputs: files(snapshotSamples(), []), run: readSnapshot, refuses: isPlaced }),

  // Whatever the reader lets through must also replay.
  traces: () => ({
    inputs: editedValues(traceSamples()).map(asJson),
    run(text) {
      const { series, ...totals } = replayText(traceStart + text);
      assert.ok(totals.cost > 0 && series.length > 0);
      assert.doesNotMatch(JSON.stringify([series, totals.lowerBound, totals.meanPods]), /null/);
    },
    refuses: isPlaced,
  }),

  // A fault that a loader lets through surfaces here. It is the slowest by far, so only values are edited.
  plans: () => ({
    inputs: fc.oneof(fc.record({ proposal: editedValues(manifestSamples()).map(asJson) }), {
      weight: 3,
      arbitrary: fc.record({ cluster: editedValues(snapshotSamples()).map(asJson) }),
    }),
    run({ proposal = pools, cluster = snapshot }) {
      const change = { proposal: parseManifests([fileOf(proposal)]), loaded: readSnapshot(cluster) };
      const plan = preview({ ...change, now: Date.UTC(2026, 11, 26) });
      return JSON.stringify(plan) + planMarkdown(plan);
    },
    refuses: isPlaced,
  }),

  ...otherTargets,
};
