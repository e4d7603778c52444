// A cursor into one of Karpenter's objects. It remembers what was read, so that the rest can be named.
import { z } from 'zod';

export type Fields = Record<string, unknown>;
export type Path = readonly (string | number)[];

export interface Note {
  readonly object: Fields;
  readonly path: Path;
  readonly text: string;
  /** Whether the user has to act before the manifests do what the old ones did. */
  readonly isTask: boolean;
}

/** A malformed value. The issue's path starts at the object. */
export interface Fault {
  readonly object: Fields;
  readonly issue: z.core.$ZodIssue;
}

export interface Ledger {
  readonly notes: Note[];
  readonly faults: Fault[];
}

const map = z.record(z.string(), z.unknown());
const list = z.array(z.unknown());
export const text = z.string();

export class Field {
  readonly #ledger: Ledger;
  readonly #children = new Map<string | number, Field>();
  #state: 'unread' | 'opened' | 'read' = 'unread';
  readonly #value: unknown;
  readonly object: Fields;
  readonly path: Path;

  constructor(ledger: Ledger, object: Fields, path: Path = [], value: unknown = object) {
    this.#ledger = ledger;
    // The API server drops a null field.
    this.#value = value ?? undefined;
    this.object = object;
    this.path = path;
  }

  get isSet(): boolean {
    return this.#value !== undefined;
  }

  /** Whether it is absent, or an empty list, map or text. */
  get isEmpty(): boolean {
    const value = this.#value ?? '';
    return value === '' || (typeof value === 'object' && Object.keys(value).length === 0);
  }

  get(...keys: string[]): Field {
    return keys.reduce<Field>((parent, key) => {
      const fields = parent.#open(map) ?? {};
      return parent.#child(key, Object.hasOwn(fields, key) ? fields[key] : null);
    }, this);
  }

  entries(): [string, Field][] {
    const keys = Object.keys(this.#open(map) ?? {});
    return keys.map((key): [string, Field] => [key, this.get(key)]).filter(([, field]) => field.isSet);
  }

  items(): Field[] {
    return (this.#open(list) ?? []).map((item, index) => this.#child(index, item));
  }

  /** Its value, or nothing if it is absent or malformed. */
  read<T>(schema: z.ZodType<T>): T | undefined {
    this.#state = 'read';
    return this.isSet ? this.#check(schema) : undefined;
  }

  /** As `read`, for a field that must be there. */
  require<T>(schema: z.ZodType<T>): T | undefined {
    this.#state = 'read';
    return this.#check(schema);
  }

  /** A map whose values all follow one schema. */
  readMap<T>(schema: z.ZodType<T>): Record<string, T> {
    const pairs = this.entries().map(([key, field]) => [key, field.read(schema)] as const);
    return Object.fromEntries(pairs.filter((pair): pair is [string, T] => pair[1] !== undefined));
  }

  /** Its value if it fits, with no complaint if it does not. It stays unread. */
  peek<T>(schema: z.ZodType<T>): T | undefined {
    return schema.safeParse(this.#value).data;
  }

  /** For what means nothing outside Karpenter's cluster, or has been named as part of a whole. */
  ignore(): void {
    this.#state = 'read';
  }

  note(text: string): void {
    this.#ledger.notes.push({ object: this.object, path: this.path, text, isTask: false });
  }

  task(text: string): void {
    this.#ledger.notes.push({ object: this.object, path: this.path, text, isTask: true });
  }

  drop(reason: string): void {
    this.ignore();
    if (!this.isEmpty) this.note(`dropped, as ${reason}`);
  }

  /** The message is a cause and a next step, joined by a semicolon. */
  refuse(message: string): void {
    this.#ledger.faults.push({
      object: this.object,
      issue: { code: 'custom', path: [...this.path], message },
    });
  }

  /** The outermost fields below this one that say something and were never read. */
  unread(): Field[] {
    if (this.#state === 'read' || this.isEmpty) return [];
    if (this.#state === 'unread') return [this];
    const children = Array.isArray(this.#value) ? this.items() : this.entries().map(([, field]) => field);
    return children.flatMap((child) => child.unread());
  }

  #child(key: string | number, value: unknown): Field {
    const child =
      this.#children.get(key) ?? new Field(this.#ledger, this.object, [...this.path, key], value ?? null);
    this.#children.set(key, child);
    return child;
  }

  #open<T>(schema: z.ZodType<T>): T | undefined {
    if (this.#state !== 'unread' || !this.isSet) return this.peek(schema);
    const value = this.#check(schema);
    this.#state = value === undefined ? 'read' : 'opened';
    return value;
  }

  #check<T>(schema: z.ZodType<T>): T | undefined {
    const { data, error } = schema.safeParse(this.#value);
    for (const issue of error?.issues ?? [])
      this.#ledger.faults.push({
        object: this.object,
        issue: { ...issue, path: [...this.path, ...issue.path] },
      });
    return data;
  }
}
