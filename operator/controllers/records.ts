// The ConfigMaps in which the operator keeps what must outlive it.
import { isDeepStrictEqual } from 'node:util';
import {
  type Departure,
  historySchema,
  labels,
  type Memory,
  memorySchema,
  readRecord,
  recordNames,
} from '../../crds/index.js';
import { type Client, ConfigMap } from '../sdk/index.js';
import type { World } from './world.js';

/** With messages cut short, this stays far below the size of a ConfigMap. */
const departuresKept = 300;
const longestMessage = 400;

const stored = ({ records, namespace }: World, name: string): string | undefined =>
  records.get(name, namespace)?.data?.json;

async function store(client: Client, { namespace }: World, name: string, json: string): Promise<void> {
  const metadata = { name, namespace, labels: { [labels.record]: 'true' } };
  await client.apply(ConfigMap, { metadata, data: { json } }, { force: true });
}

/** Writes only a change. */
export async function remember(client: Client, world: World, memory: Memory): Promise<void> {
  const json = JSON.stringify(memory);
  const old = stored(world, recordNames.memory) ?? '{}';
  if (json === old || isDeepStrictEqual(readRecord(memorySchema, old), readRecord(memorySchema, json)))
    return;
  await store(client, world, recordNames.memory, json);
}

/** A claim that is listed already stays as it is, so that a repeated cleanup adds nothing. */
export function withDeparture(departures: readonly Departure[], departure: Departure): readonly Departure[] {
  if (departures.some(({ claim }) => claim === departure.claim)) return departures;
  const short = (moment: Departure['came']): Departure['came'] => ({
    ...moment,
    message: moment.message.slice(0, longestMessage),
  });
  const entry = { ...departure, came: short(departure.came), went: short(departure.went) };
  return [...departures, entry].slice(-departuresKept);
}

export class History {
  readonly #world: World;
  /** Writers take turns, and each reads the last one's write from the cache. */
  #turn: Promise<unknown> = Promise.resolve();

  constructor(world: World) {
    this.#world = world;
  }

  add(client: Client, departure: Departure): Promise<void> {
    const write = this.#turn.then(async () => {
      const old =
        readRecord(historySchema, stored(this.#world, recordNames.history)) ?? historySchema.parse({});
      const departures = withDeparture(old.departures, departure);
      if (departures === old.departures) return;
      await store(client, this.#world, recordNames.history, JSON.stringify({ ...old, departures }));
    });
    this.#turn = write.catch(() => undefined);
    return write;
  }
}
