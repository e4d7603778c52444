// A trace's text to checked events. Whatever would fail or mislead in a replay is refused here, with its line.
import { z } from 'zod';
import { apiVersion } from '../../../crds/index.js';
import { InputError, nearest, type Problem } from '../../../gitops/load/index.js';
import { quote, refuse } from '../../../gitops/load/problem.js';
import { plainLines } from '../../../gitops/load/text.js';
import { isFields, type Fields } from '../../../gitops/load/values.js';
import { Malformed } from '../../input/index.js';
import type { Warning } from '../../planner/index.js';
import { count, some } from '../../report/words.js';
import { traceLimits, traceVersion, type Trace, type TraceEvent } from './format.js';
import { TracedObjects } from './traced-objects.js';

const mostProblems = 20;
const actions = { apply: ['runsFor'], scale: ['replicas'], delete: [] } as const;
const exampleHeader = `{"apiVersion": "${apiVersion}", "kind": "Trace", "version": 1, "start": "2026-12-01T00:00:00Z", "seconds": 86400}`;

export interface ParsedTrace extends Trace {
  readonly warnings: readonly Warning[];
}

function secondsIn(fields: Fields, field: string): number {
  const value = fields[field];
  if (typeof value === 'number' && value >= 0 && value < Infinity) return value;
  if (value === undefined) throw new Malformed(`${field} is missing`, 'give it in seconds');
  throw new Malformed(`${field} is ${quote(value)}`, 'give a number of seconds, 0 or more');
}

function readHeader(fields: Fields): Pick<Trace, 'start' | 'seconds'> {
  if (fields.kind !== 'Trace' || fields.apiVersion !== apiVersion)
    throw new Malformed('this is not the header of a trace', `begin the file with ${exampleHeader}`);
  if (fields.version !== traceVersion)
    throw typeof fields.version === 'number' && fields.version > traceVersion
      ? new Malformed(
          `this trace has version ${fields.version}, and this release reads ${traceVersion}`,
          'upgrade poolwright',
        )
      : new Malformed(`version is ${quote(fields.version)}`, `give ${traceVersion}`);
  const start = z.iso
    .datetime({ offset: true })
    .safeParse(typeof fields.start === 'string' && fields.start.replace(' ', 'T')).data;
  if (start === undefined || Date.parse(start) < 0)
    throw new Malformed(
      `start is ${quote(fields.start)}`,
      'give a time after 1970 with its zone, such as 2026-12-01T00:00:00Z',
    );
  const seconds = secondsIn(fields, 'seconds');
  if (seconds > traceLimits.seconds)
    throw new Malformed(`seconds is over the limit of ${traceLimits.seconds / 86_400} days`, 'replay less');
  return { start: Date.parse(start), seconds };
}

function readEvent(fields: Fields, earliest: number, objects: TracedObjects): TraceEvent {
  if (fields.kind === 'Trace') throw new Malformed('a second trace begins here', 'keep one trace in a file');
  const given = (Object.keys(actions) as (keyof typeof actions)[]).filter((it) => it in fields);
  const [action] = given;
  const known = ['at', ...(action ? [action, ...actions[action]] : Object.keys(actions))];
  const unknown = Object.keys(fields).find((field) => !known.includes(field));
  const meant = unknown && nearest(unknown, known);
  if (meant) throw new Malformed(`unknown field ${quote(unknown)}`, `did you mean "${meant}"?`);
  if (!action || given.length > 1)
    throw new Malformed(`it has ${given.length || 'none'} of apply, scale and delete`, 'give exactly one');
  if (unknown !== undefined)
    throw new Malformed(`${quote(unknown)} means nothing beside ${action}`, 'remove it');
  const at = secondsIn(fields, 'at');
  if (at < earliest)
    throw new Malformed(`at is ${at}, and an earlier line has ${earliest}`, 'put the lines in order of time');
  if (action === 'delete') return objects.delete(at, fields.delete);
  if (action === 'scale') return objects.scale(at, fields.scale, fields.replicas);
  return objects.apply(at, fields.apply, 'runsFor' in fields ? secondsIn(fields, 'runsFor') : undefined);
}

/** The parser's own message is not used, as it quotes the line, which may hold a secret. */
function parseLine(text: string): Fields | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isFields(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Throws an InputError with the first bad lines. A last line that was cut off is left out, with a warning.
 * A recorder passes `objects`, and goes on to check its own lines against them.
 */
export function parseTrace(file: string, text: string, objects = new TracedObjects()): ParsedTrace {
  const lines = plainLines(text).trimEnd().split('\n');
  const events: TraceEvent[] = [];
  const problems: Problem[] = [];
  const warnings: Warning[] = [];
  const warn = (reason: string, message: string): number =>
    warnings.push({ object: 'Trace', reason, message });
  let header: ReturnType<typeof readHeader> | undefined;

  for (const [index, line] of lines.entries()) {
    if (line.trim() === '') continue;
    try {
      const fields = parseLine(line);
      const isCutOff = !fields && header && index === lines.length - 1 && isUnfinished(line);
      if (isCutOff) warn('LastLineCutOff', `Line ${index + 1} ends early, so it is left out.`);
      else if (!fields) throw new Malformed('this is not a JSON object', 'put one whole object on each line');
      else if (header) events.push(readEvent(fields, events.at(-1)?.at ?? 0, objects));
      else header = readHeader(fields);
    } catch (error) {
      if (!(error instanceof Malformed)) throw error;
      problems.push({ file, line: index + 1, cause: error.message, fix: error.fix });
      if (!header || problems.length === mostProblems) break;
    }
  }
  if (problems.length > 0) throw new InputError(problems);
  if (!header) refuse({ file }, 'the file is empty', `begin it with ${exampleHeader}`);

  if (objects.appliedAgain.size > 0)
    warn(
      'AppliedAgain',
      `Applying what has finished does not run it again: ${some([...objects.appliedAgain])}. Put a delete before it.`,
    );
  const { seconds } = header;
  const played = events.filter(({ at }) => at <= seconds);
  if (played.length < events.length)
    warn(
      'EventsAfterEnd',
      `Its header ends it after ${seconds} seconds, which leaves out ${count(events.length - played.length, 'later event')}.`,
    );
  return { ...header, events: played, warnings };
}

/** It opens an object and never closes it. A whole line with a mistake in it is an error, even as the last. */
function isUnfinished(line: string): boolean {
  const bare = line.replace(/\\./g, '').replace(/"[^"]*("|$)/g, '');
  return bare.trimStart().startsWith('{') && bare.split('{').length > bare.split('}').length;
}
