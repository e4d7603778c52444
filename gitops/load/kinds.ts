// Which objects of an input are meant for us, and whether each is right. Pure.
import { z } from 'zod';
import { schemaAt } from '../../crds/schema-walk.js';
import { explainIssues, pathText, valueAt, type Finding } from './issues.js';
import { quote } from './problem.js';
import type { Finding as SkippedFinding } from './skipped.js';
import { nearest } from './suggest.js';
import { isFields, type Fields, type Path } from './values.js';

export interface ManifestKind {
  readonly apiVersion: string;
  readonly group: string;
  readonly kind: string;
  readonly namespaced: boolean;
  /** Without it, only the API server can judge what lies beside the metadata. */
  readonly spec?: z.ZodObject;
  /** Default: 253. */
  readonly longestName?: number;
}

/** The annotations that a Git sync reads or writes, under its source's group. */
export const syncKeysOf = (
  group: string,
): Record<'source' | 'commit' | 'digest' | 'prune' | 'request', string> => ({
  source: `${group}/git-source`,
  commit: `${group}/commit`,
  digest: `${group}/content-digest`,
  prune: `${group}/prune`,
  request: `${group}/sync-requested-at`,
});
export type SyncKeys = ReturnType<typeof syncKeysOf>;

export interface KindOptions {
  /** Of the source. */
  group: string;
  /** Annotations that belong to one cluster at one time. Exported into Git, they could never be lifted by hand. */
  overrides?: readonly string[];
  /** Whether a fraction is applied as text where the schema takes both, as it does for a quantity. */
  quotesFractions?: boolean;
}

const subdomain = '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*';
const word = '[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?';
const wordRule = 'at most 63 letters, digits, "-", "_" or ".", with a letter or digit at each end';
const key = z
  .string()
  .regex(
    new RegExp(`^((?=[^/]{1,253}/)${subdomain}/)?${word}$`),
    `not a valid key; after any prefix/, use ${wordRule}`,
  );

function manifestSchema({ spec, namespaced, longestName = 253 }: ManifestKind): z.ZodType {
  const name = z.string().max(longestName, `too long; use at most ${longestName} characters`);
  const metadata = z.strictObject({
    name: spec
      ? name.regex(
          new RegExp(`^${subdomain}$`),
          'not a valid name; use lower-case letters, digits, "-" and "."',
        )
      : name.regex(/^(?!\.\.?$)[^/%\s\p{Cc}]+$/u, 'not a valid name; leave out "/", "%" and spaces'),
    ...(namespaced && {
      namespace: z
        .string()
        .regex(
          /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/,
          'not a valid namespace; use lower-case letters, digits and "-"',
        ),
    }),
    labels: z
      .record(key, z.string().regex(new RegExp(`^(${word})?$`), `not a valid label value; use ${wordRule}`))
      .optional(),
    annotations: z.record(key, z.string()).optional(),
  });
  const head = { apiVersion: z.string(), kind: z.string(), metadata };
  return spec ? z.strictObject({ ...head, spec }) : z.looseObject(head);
}

export const textOf = (value: unknown): string => (typeof value === 'string' ? value : '');

const serverMetadata = [
  ...['uid', 'resourceVersion', 'generation', 'creationTimestamp', 'managedFields', 'selfLink'],
  ...['deletionTimestamp', 'deletionGracePeriodSeconds', 'finalizers', 'ownerReferences'],
];

const without = (fields: Fields, names: readonly string[]): Fields =>
  Object.fromEntries(Object.entries(fields).filter(([name]) => !names.includes(name)));

/** A copy with each scalar passed through `visit`, and without null fields, which the API server drops too. */
function tidy(value: unknown, path: Path, visit: (value: unknown, path: Path) => unknown): unknown {
  if (Array.isArray(value)) return value.map((item, index) => tidy(item, [...path, index], visit));
  if (!isFields(value)) return visit(value, path);
  const entries = Object.entries(value).filter(([, child]) => child !== null);
  return Object.fromEntries(entries.map(([name, child]) => [name, tidy(child, [...path, name], visit)]));
}

export class ManifestKinds {
  readonly all: readonly ManifestKind[];
  readonly keys: SyncKeys;
  readonly #schemas: ReadonlyMap<string, z.ZodType>;
  readonly #options: KindOptions;

  constructor(kinds: readonly ManifestKind[], options: KindOptions) {
    this.all = kinds;
    this.keys = syncKeysOf(options.group);
    this.#schemas = new Map(kinds.map((it) => [it.kind, manifestSchema(it)]));
    this.#options = options;
  }

  /** Whether a text that cannot be parsed may have held one of ours. */
  isMentionedIn(text: string): boolean {
    const lower = text.toLowerCase();
    return this.all.some(({ kind }) => lower.includes(kind.toLowerCase()));
  }

  hasApiVersionIn(text: string, before = ''): boolean {
    return this.all.some(({ apiVersion }) => text.includes(before + apiVersion));
  }

  /** Whether an object is meant as a manifest of ours, even if its kind or apiVersion is misspelt or missing. */
  isOurs(value: unknown): value is Fields {
    if (!isFields(value)) return false;
    const group = textOf(value.apiVersion).replace(/\/?[^/]*$/, '');
    const meant = this.#meantBy(value);
    if (!meant) return !value.kind && this.all.some((it) => it.spec && it.group === group);
    // Another project may have a kind of the same name, in a group of its own.
    if (meant.kind === value.kind && !group.includes('.')) return true;
    return meant.group.includes('.') ? nearest(group, [meant.group]) !== undefined : group === meant.group;
  }

  /** Gives the object as it is to be applied, without defaults, and all that is wrong with it. */
  check(
    value: Fields,
    spellingOf: (path: Path) => string | undefined,
  ): { object: Fields; findings: Finding[] } {
    const meant = this.#meantBy(value);
    const findings = this.checkType(value, meant);
    const written = this.#authored(value, meant);
    const schema = meant && this.#schemas.get(meant.kind);
    if (!schema) return { object: written, findings };

    // Fields that take text alone still refuse a number: `version: 1.30` is not "1.3".
    const typed = { ...written, apiVersion: meant.apiVersion, kind: meant.kind };
    const mistyped = new Set(
      (schema.safeParse(typed).error?.issues ?? [])
        .filter(({ code }) => code === 'invalid_type')
        .map(({ path }) => pathText(path)),
    );
    const object = tidy(typed, [], (leaf, path) => {
      if (typeof leaf === 'string' && leaf.includes('\uFFFD')) {
        findings.push({ path, cause: `${pathText(path)} is not valid UTF-8`, fix: 'save the file as UTF-8' });
      }
      // The API server takes a quantity as a whole number or as text. Only a field for numbers takes a fraction.
      const fraction =
        this.#options.quotesFractions && typeof leaf === 'number' && !Number.isSafeInteger(leaf);
      return fraction && !(schemaAt(schema, path) instanceof z.ZodNumber) && !mistyped.has(pathText(path))
        ? String(leaf)
        : leaf;
    }) as Fields;
    const guard = ['metadata', 'annotations', this.keys.prune];
    const prune = valueAt(object, guard);
    if (typeof prune === 'string' && !['disabled', 'enabled'].includes(prune)) {
      const cause = `${this.keys.prune} is ${quote(prune)}`;
      findings.push({ path: guard, cause, fix: 'expected disabled, or enabled' });
    }
    findings.push(...explainIssues(schema.safeParse(object).error?.issues ?? [], schema, object, spellingOf));
    return { object, findings };
  }

  /** What to remember of a whole object that is not ours. */
  judgeOther?(value: Fields): SkippedFinding | undefined;

  protected checkType(value: Fields, meant: ManifestKind | undefined): Finding[] {
    const findings: Finding[] = [];
    const apiVersion = (meant ?? this.all.find((it) => it.apiVersion === value.apiVersion) ?? this.all[0])
      ?.apiVersion;
    if (value.apiVersion !== apiVersion) {
      const cause = `apiVersion is ${value.apiVersion ? quote(value.apiVersion) : 'missing'}`;
      findings.push({ path: ['apiVersion'], cause, fix: `write "apiVersion: ${apiVersion ?? ''}"` });
    }
    if (!meant || value.kind !== meant.kind)
      findings.push({
        path: ['kind'],
        cause: value.kind ? `unknown kind ${quote(value.kind)}` : 'kind is missing',
        fix: meant ? `did you mean "${meant.kind}"?` : `use ${[...this.#schemas.keys()].join(' or ')}`,
      });
    return findings;
  }

  #meantBy({ kind }: Fields): ManifestKind | undefined {
    const name = nearest(textOf(kind), this.#schemas.keys());
    return this.all.find((it) => it.kind === name);
  }

  #authored(value: Fields, kind: ManifestKind | undefined): Fields {
    const object = tidy(without(value, ['status']), [], (leaf) => leaf) as Fields;
    if (kind?.spec) object.spec ??= {};
    if (!isFields(object.metadata)) return object;
    const metadata = without(
      object.metadata,
      kind?.namespaced ? serverMetadata : [...serverMetadata, 'namespace'],
    );
    if (isFields(metadata.annotations)) {
      const { source, commit, digest } = this.keys;
      const overrides = 'uid' in object.metadata ? (this.#options.overrides ?? []) : [];
      metadata.annotations = without(metadata.annotations, [
        'kubectl.kubernetes.io/last-applied-configuration',
        source,
        commit,
        digest,
        ...overrides,
      ]);
    }
    for (const name of ['labels', 'annotations']) {
      if (isFields(metadata[name]) && Object.keys(metadata[name]).length === 0) metadata[name] = null;
    }
    return { ...object, metadata: tidy(metadata, [], (leaf) => leaf) };
  }
}
