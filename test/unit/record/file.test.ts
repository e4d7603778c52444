import assert from 'node:assert/strict';
import {
  appendFileSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { headerBytes, headerLine } from '../../../operator/record/file/header.js';
import { TraceFile } from '../../../operator/record/file/trace-file.js';
import { stopwatch } from '../../../operator/record/stopwatch.js';
import { parseTrace, traceLimits } from '../../../operator/replay/trace/index.js';
import { callCli } from '../../support/call-cli.js';
import { useFolders } from '../../support/cli.js';
import { start } from './support.js';

const line = (at: number, name: string) =>
  JSON.stringify({
    at,
    apply: {
      apiVersion: 'v1',
      kind: 'Namespace',
      metadata: { name, annotations: { 'poolwright.dev/note': 'é' } },
    },
  });

describe("a recorder's file", () => {
  const folder = useFolders();
  let dir: string;
  let file: string;
  beforeEach(() => (file = join((dir = folder()), 'trace.jsonl')));
  const text = () => readFileSync(file, 'utf8');
  function append(now: number, seconds: number, ...lines: string[]): TraceFile {
    const opened = TraceFile.open(file, now);
    try {
      opened.write(seconds, lines);
    } finally {
      opened.close();
    }
    return opened;
  }

  it('is continued with its own start, wherever it was cut off after its header, and begun anew before', () => {
    append(start, 20, line(0, 'a'), line(20, 'b'));
    const whole = readFileSync(file);
    const firstEnd = whole.indexOf('\n', headerBytes) + 1;
    for (let length = 0; length <= whole.length; length++) {
      writeFileSync(file, whole.subarray(0, length));
      append(start + 1000, 1234.5, line(30, 'c'));
      const trace = parseTrace(file, text());
      assert.deepEqual(
        [trace.start, trace.seconds, trace.events.map(({ at }) => at), trace.warnings],
        [
          length < headerBytes ? start + 1000 : start,
          1234.5,
          [...(length >= firstEnd ? [0] : []), ...(length === whole.length ? [20] : []), 30],
          [],
        ],
      );
    }
  });

  it('is continued after its last line, even if its header ends before that', () => {
    writeFileSync(file, `${headerLine(start, 5)}${line(50, 'a')}\n`);
    const { seconds, state } = append(start, 60);
    assert.deepEqual([seconds, [...state.objects.keys()]], [50, ['Namespace/a']]);
  });

  const refused = {
    'notes with no newline': ['my notes', /:1: this is not the header of a trace; record to another file$/],
    'other JSON': ['{"apiVersion":"v1","kind":"List"}\n', /:1: this is not the header of a trace/],
    'a trace that was written by hand': [
      `${headerLine(start, 5).trim()}\n`,
      /:1: this trace was not recorded/,
    ],
    'a newer trace': [headerLine(start, 5).replace('"version":1', '"version":2'), /upgrade poolwright/],
    'a trace with a bad line': [
      `${headerLine(start, 5)}oops\n${line(1, 'a')}\n{"at`,
      /:2: this is not a JSON object/,
    ],
  } as const;
  for (const [name, [content, message]] of Object.entries(refused))
    it(`is refused and left alone if it is ${name}`, () => {
      writeFileSync(file, content);
      assert.throws(() => append(start, 9), message);
      assert.deepEqual([text(), readdirSync(dir)], [content, ['trace.jsonl']]);
    });

  it('must be a regular file, in a folder that exists', async () => {
    assert.throws(() => TraceFile.open(dir, start), /this is not a regular file/);
    assert.throws(
      () => TraceFile.open(join(dir, 'no', 'trace'), start),
      /cannot be written \(ENOENT\); name a file/,
    );
    assert.match((await callCli(['record', '--file', '-'])).stderr, /^error: Give --file the name of a file/);
  });

  it('is not written past a limit', () => {
    append(start, traceLimits.seconds - 0.1, line(0, 'a'));
    const before = text();
    assert.equal(before.indexOf('\n'), headerBytes - 1);
    assert.throws(() => append(start, traceLimits.seconds + 1), /reached the limit of 366 days/);
    assert.throws(
      () => append(start, 9, ' '.repeat(traceLimits.bytes - Buffer.byteLength(before))),
      /reached the limit of 64 MiB/,
    );
    assert.equal(text(), before);
    truncateSync(file, traceLimits.bytes + 1);
    assert.throws(() => append(start, 9), /over the limit of 64 MiB/);
  });

  it('is not written once another program has changed it', () => {
    const opened = TraceFile.open(file, start);
    opened.write(1, []);
    appendFileSync(file, 'more');
    assert.throws(() => opened.write(2, [line(2, 'a')]), /another program has changed or removed it/);
    assert.equal(text(), `${headerLine(start, 1)}more`);
  });

  it('is refused while a process on this host has its lock, also by way of a link', () => {
    append(start, 1);
    writeFileSync(`${file}.lock`, `${process.ppid} ${hostname()} x\n`);
    symlinkSync(file, join(dir, 'link'));
    for (const name of [file, join(dir, 'link')])
      assert.throws(
        () => TraceFile.open(name, start),
        /another recorder \(process \d+ on .*\) is writing to it/,
      );
  });

  it("is refused under another host's lock until that is a minute old", () => {
    writeFileSync(`${file}.lock`, `${process.pid} elsewhere x\n`);
    assert.throws(() => append(start, 1), /process \d+ on elsewhere/);
    const earlier = new Date(Date.now() - 61_000);
    utimesSync(`${file}.lock`, earlier, earlier);
    append(start, 1);
    assert.deepEqual(readdirSync(dir), ['trace.jsonl']);
  });

  it('is left to the recorder that took over its lock', () => {
    const [first, second] = [TraceFile.open(file, start), TraceFile.open(file, start)];
    assert.throws(() => first.write(1, [line(1, 'a')]), /another recorder has taken it/);
    first.close();
    second.write(2, []);
    assert.equal(text(), headerLine(start, 2));
  });
});

describe("a recorder's time", () => {
  it('goes on when the clock is set back, and follows it when the host has slept', () => {
    let [now, monotonic] = [start + 10_000, 500];
    const elapsed = stopwatch({ now: () => now, monotonic: () => monotonic }, start, 4);
    const after = (wall: number, real: number) => ((now += wall), (monotonic += real), elapsed());
    assert.deepEqual(
      [after(0, 0), after(-60_000, 2000), after(1000, 1000), after(149_000, 0)],
      [10, 12, 13, 100],
    );
  });

  it("starts at the trace's end if the clock is behind that", () => {
    assert.equal(stopwatch({ now: () => start, monotonic: () => 0.7 }, start, 33.3)(), 33.3);
  });
});
