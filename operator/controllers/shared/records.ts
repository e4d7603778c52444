// The ConfigMaps in which the operator keeps what must outlive it.
import { isDeepStrictEqual } from 'node:util';
import type { z } from 'zod';
import {
  type Departure,
  historySchema,
  labels,
  type Memory,
  memorySchema,
  recordNames,
  rewritten,
  salvage,
} from '../../../crds/index.js';
import { ConfigMap, type Context } from '../../sdk/index.js';
import type { Dependencies } from './index.js';

/** With messages cut short, this stays far below the size of a ConfigMap. */
const departuresKept = 300;
const longestMessage = 400;

type Writer = Pick<Context, 'client' | 'log' | 'event'>;

/** Writes only a change. What this version does not know, or cannot read, stays in the ConfigMap. */
async function update<T>(
  { client, log, event }: Writer,
  { caches, namespace }: Dependencies,
  name: string,
  schema: z.ZodType<T>,
  change: (old: T) => T,
): Promise<void> {
  const record = caches.records.get(name, namespace);
  const { value: old, fault } = salvage(schema, record?.data?.json);
  const next = change(old);
  if (isDeepStrictEqual(old, salvage(schema, JSON.stringify(next)).value)) return;
  const metadata = { name, namespace, labels: { [labels.record]: 'true' } };
  await client.apply(ConfigMap, { metadata, data: rewritten(schema, record?.data, next) }, { force: true });
  if (!record || fault === undefined) return;
  log.warn({ record: name, error: fault }, 'Set aside a record that could not be read in full');
  const message = `Part or all of ${name} could not be read (${fault}). Its old text is under the key \`unreadable\`.`;
  event(record, { type: 'Warning', reason: 'RecordUnreadable', message });
}

export async function remember(ctx: Writer, deps: Dependencies, memory: Memory): Promise<void> {
  // Most passes change nothing, and need not parse the record.
  if (JSON.stringify(memory) === deps.caches.records.get(recordNames.memory, deps.namespace)?.data?.json)
    return;
  await update(ctx, deps, recordNames.memory, memorySchema, () => memory);
}

/** A NodeClaim that is listed already stays as it is, so that a repeated cleanup adds nothing. */
export function withDeparture(departures: readonly Departure[], departure: Departure): readonly Departure[] {
  if (departures.some(({ claim: nodeClaim }) => nodeClaim === departure.claim)) return departures;
  const short = (moment: Departure['came']): Departure['came'] => ({
    ...moment,
    message: moment.message.slice(0, longestMessage),
  });
  const entry = { ...departure, came: short(departure.came), went: short(departure.went) };
  return [...departures, entry].slice(-departuresKept);
}

export class History {
  readonly #deps: Dependencies;
  /** Writers take turns, and each reads the last one's write from the cache. */
  #turn: Promise<unknown> = Promise.resolve();

  constructor(deps: Dependencies) {
    this.#deps = deps;
  }

  add(ctx: Writer, departure: Departure): Promise<void> {
    const write = this.#turn.then(() =>
      update(ctx, this.#deps, recordNames.history, historySchema, (old) => ({
        ...old,
        departures: [...withDeparture(old.departures, departure)],
      })),
    );
    this.#turn = write.catch(() => undefined);
    return write;
  }
}
