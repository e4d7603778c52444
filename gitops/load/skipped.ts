// What the loader passes over. None of it counts as empty: removals.ts asks whether a missing object may be in it.
import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { apiVersion, digest } from '../../crds/index.js';
import type { ManifestKinds } from './kinds.js';
import type { Problem } from './problem.js';
import { isFields, type Fields } from './values.js';

/** A file, a document or a folder that gave no object of ours, and does not show that it holds none. */
export interface Skipped extends Problem {
  /** Its path from the root of the input, by way of any links. */
  name: string;
  /** Set if it can hide only an object of this name. */
  objectName?: string;
  /** Changes when its content does. It is the same in a commit and in a checkout of it. */
  version: string;
  /**
   * - `unreadable`: damaged or encrypted, so it may hold anything.
   * - `external`: stands for content that is not read, as a submodule does. It too may hold anything.
   * - `foreign`: another tool's, by its looks. It matters only where one of our objects used to be.
   */
  category: 'unreadable' | 'external' | 'foreign';
}

export type Finding = Omit<Skipped, 'file' | 'name'>;

/** Git's id of an object with this content. */
export function objectId(type: string, bytes: Uint8Array, algorithm = 'sha1'): string {
  return createHash(algorithm).update(`${type} ${bytes.length}\0`).update(bytes).digest('hex');
}

const restore = 'restore its content, or delete the file if its objects are to go';
const inPlainText = 'commit manifests as plain text';

/** What Git filters leave in a commit in place of a file, by the filter's name. */
export const filters = {
  lfs: {
    start: /^version https:\/\/(git-lfs|hawser)\.github\.com\/spec\//,
    cause: 'this is a Git LFS pointer, which is not fetched',
    fix: 'take manifests out of LFS',
  },
  'git-crypt': { start: /^\0GITCRYPT\0/, cause: 'this file is encrypted with git-crypt', fix: inPlainText },
} as const;

export function filtered(bytes: Uint8Array): Finding | undefined {
  const head = Buffer.from(bytes.subarray(0, 64)).toString('latin1');
  const filter = Object.values(filters).find(({ start }) => start.test(head));
  const { cause = '', fix = '' } = filter ?? {};
  return filter && { category: 'unreadable', cause, fix, version: objectId('blob', bytes) };
}

/** For a file with no document. Comments show that someone meant it so, while a failed command leaves nothing. */
export function withoutDocuments(text: string): Finding | undefined {
  const isText = !/[^\P{Cc}\t\n\r]/u.test(text);
  if (isText && /^\s*(---\s+)?#/m.test(text)) return undefined;
  const [cause, fix] = isText
    ? [
        'the file is empty',
        'restore its content; if it is meant to be empty, delete it or put a comment in it',
      ]
    : ['this is not YAML or JSON text', restore];
  return { category: 'unreadable', cause, fix, version: digest(text, 16) };
}

export function foreign(cause: string, content: unknown): Finding {
  return { category: 'foreign', cause, fix: restore, version: digest(content, 16) };
}

const isEncrypted = (value: unknown): boolean => typeof value === 'string' && value.startsWith('ENC[');
const hasOnly = (value: Fields, keys: readonly string[]): boolean =>
  Object.keys(value).every((key) => keys.includes(key));

/** SOPS hides values and leaves the names of fields, which tell a Secret or a chart's values from ours. */
function mayBeOursEncrypted(value: Fields, { all }: ManifestKinds): boolean {
  if (!isFields(value.sops)) return false;
  // The fields of a kind with no schema are not known.
  if (all.some(({ spec }) => !spec)) return true;
  const specFields = all.flatMap(({ kind, spec }) =>
    kind === 'GitSource' ? [] : Object.keys(spec?.shape ?? {}),
  );
  if (hasOnly(value, ['data', 'sops'])) return isEncrypted(value.data);
  return (
    isEncrypted(value.kind) &&
    hasOnly(value, ['apiVersion', 'kind', 'metadata', 'spec', 'status', 'items', 'sops']) &&
    (!isFields(value.spec) || hasOnly(value.spec, specFields))
  );
}

/** A line such as `Error: no such file` is valid YAML. */
function isErrorText(value: Fields): boolean {
  const keys = Object.keys(value);
  const telling = /^(errors?|fatal|panic|warning|message|\d{3})$/i;
  const beside = /^(status|code|details?|documentation_url)$/i;
  const isSentence = keys.length === 1 && /\s/.test(keys.join()) && typeof value[keys.join()] === 'string';
  return (
    isSentence ||
    (value.kind === 'Status' && value.status === 'Failure') ||
    (keys.some((key) => telling.test(key)) && keys.every((key) => telling.test(key) || beside.test(key)))
  );
}

/** kubectl prints a list's kind after its items, so this is what an export that was cut short looks like. */
function isListWithoutKind(value: Fields): boolean {
  if (!('items' in value) || !hasOnly(value, ['apiVersion', 'metadata', 'items'])) return false;
  const items = [value.items ?? []].flat();
  return (
    items.length === 0 || items.some((item) => isFields(item) && ('kind' in item || 'apiVersion' in item))
  );
}

/** Wrong indentation can make a pool a field of the object above it, or a part of its text. */
function enclosesOurs(value: unknown, kinds: ManifestKinds): boolean {
  if (typeof value === 'string')
    return kinds.hasApiVersionIn(value, 'apiVersion: ') && value.includes('spec:');
  if (kinds.isOurs(value) && 'metadata' in value) return true;
  return (
    typeof value === 'object' && value !== null && Object.values(value).some((it) => enclosesOurs(it, kinds))
  );
}

/** Judges a value that is not ours. Only a whole Kubernetes object of another kind shows that it hides nothing. */
export function judgeValue(value: unknown, isDocument: boolean, kinds: ManifestKinds): Finding | undefined {
  const unreadable = (cause: string, fix = restore): Finding => ({
    category: 'unreadable',
    cause,
    fix,
    version: digest(value, 16),
  });
  if (!isFields(value)) {
    return isDocument
      ? unreadable('this is plain or encrypted text, not an object')
      : foreign('this item is not an object', value);
  }
  if (mayBeOursEncrypted(value, kinds)) return unreadable('this object is encrypted with SOPS', inPlainText);
  if (isDocument && isErrorText(value)) return unreadable('this reads as an error message, not an object');
  if (isListWithoutKind(value))
    return unreadable('this list has no kind', 'add "kind: List", or export it again');
  if (value.apiVersion === apiVersion) return foreign('this is output of poolwright, not a manifest', value);
  if (enclosesOurs(value, kinds))
    return { ...foreign('a manifest stands inside this object', value), category: 'external' };
  const isObject =
    isFields(value.metadata) &&
    [value.apiVersion, value.kind].every((it) => typeof it === 'string' && !isEncrypted(it));
  return isObject ? kinds.judgeOther?.(value) : foreign('this is not a Kubernetes object', value);
}

/** The path that a link holds is shorter than this. */
export const longestLink = 256;

/** Judges a file that is not named as a manifest. `text` is its content, if it is shorter than `longestLink`. */
export function judgeOtherFile(name: string, size: number, text: string | undefined): Finding | undefined {
  const external = (cause: string, fix: string): Finding => ({
    category: 'external',
    cause,
    fix,
    version: text ?? String(size),
  });
  if (/\.(ya?ml|json)\.(gpg|pgp|asc|age|enc|gz|zip|xz|zst|bz2)$/i.test(name))
    return external('this file is encrypted or compressed, and is not read', inPlainText);
  if (/\.(y[aml]{1,4}|j[son]{2,4})(\s+|~.+)?$/i.test(name))
    return external('a file of this name is not read', 'end its name in .yaml or .json');
  if (text === undefined || !/^[\w./-]+$/.test(text)) return undefined;
  const link = external('this reads as a link that was checked in as a file', 'commit it as a link again');
  return text.includes('/') ? link : { ...link, category: 'foreign' };
}

/** A link that leads to nothing. One with no extension was most likely to a folder. */
export function danglingLink(name: string, target: string): Finding {
  return {
    category: posix.extname(name) === '' ? 'unreadable' : 'external',
    cause: 'the link leads nowhere',
    fix: 'point it at a file or folder of the repository, or remove it',
    version: target,
  };
}

export function submodule(commit: string): Finding {
  return {
    category: 'external',
    cause: 'this is a submodule, which is not fetched',
    fix: 'give its repository a GitSource of its own',
    version: commit,
  };
}
