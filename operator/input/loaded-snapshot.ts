import {
  amountsOf,
  historySchema,
  NodeClaim,
  recordNames,
  salvage,
  type Catalog,
  type Departure,
} from '../../crds/index.js';
import { InputError, nearest, type Problem } from '../../gitops/load/index.js';
import { pathText } from '../../gitops/load/issues.js';
import { quote, refuse } from '../../gitops/load/problem.js';
import { isFields, type Fields } from '../../gitops/load/values.js';
import type { PlanWarning } from '../planner/types.js';
import { Cluster } from '../snapshot/cluster.js';
import { groupBy } from '../snapshot/collections.js';
import { snapshotFileSchema, snapshotVersion } from '../snapshot/file.js';
import { snapshotKinds } from '../snapshot/kinds/index.js';
import { readPod } from '../snapshot/pod.js';
import { parseCatalog, unpackCatalog } from './catalog.js';
import { checkFieldTypes } from './field-types.js';
import { diagnose, Malformed, withoutNulls } from './malformed.js';
import type * as k8s from '../../crds/kubernetes.js';

const mostProblems = 20;
const groupsByKind = groupBy(
  snapshotKinds.map(({ kind }) => kind),
  ({ kind }) => kind,
);

/** Checks for the kinds that a Cluster stores without parsing. Unchecked, they would fail in the planner, which cannot name the file. */
const extraChecks = new Map<string, (object: never) => unknown>(
  Object.entries({
    DaemonSet: ({ metadata, spec }: k8s.DaemonSet) => {
      if (!spec?.template.spec) throw new TypeError();
      readPod({ metadata, spec: spec.template.spec });
    },
    LimitRange: ({ spec }: k8s.LimitRange) =>
      spec?.limits?.map((limit) => [limit.default, limit.defaultRequest, limit.max].map(amountsOf)),
    RuntimeClass: ({ overhead }: k8s.RuntimeClass) => amountsOf(overhead?.podFixed),
    NodeClaim: ({ spec }: NodeClaim) => {
      const issue = NodeClaim.spec.loose().safeParse(spec).error?.issues[0];
      if (issue) throw new Malformed(`${pathText(['spec', ...issue.path])} is not valid`, issue.message);
    },
  }),
);

/** A cluster as loaded from files or an API server, with what is known of its source. Of two objects with one name, the later counts. */
export class LoadedSnapshot {
  readonly cluster = new Cluster();
  readonly warnings: PlanWarning[] = [];
  departures: readonly Departure[] = [];
  /** Whether an object that is not here is known not to exist. A dump may just leave its kind out. */
  isComplete = false;
  /** The API server's, where that is known. */
  kubernetesVersion: string | undefined;
  readonly kinds = new Set<unknown>();
  /** What a file of `poolwright snapshot` says of itself. */
  origin: { readonly file: string; readonly cluster?: string; readonly time: number } | undefined;
  /** The time to plan at in place of the present, at which nodes that were booting would seem overdue. */
  replayAt: number | undefined;
  readonly #onObject: ((object: k8s.KubeObject) => void) | undefined;
  // Parsed on demand, since `--catalog` must work where these are broken.
  #catalogObject: (() => Catalog) | undefined;
  #publishedCatalog: (() => Catalog) | undefined;

  /** `onObject` sees each object that was read. */
  constructor(onObject?: (object: k8s.KubeObject) => void) {
    this.#onObject = onObject;
  }

  catalog(): Catalog | undefined {
    return (this.#catalogObject ?? this.#publishedCatalog)?.();
  }

  /** Throws an InputError that names `source` and each object that cannot be read. */
  add(source: string, objects: readonly object[]): void {
    const problems: Problem[] = [];
    for (const [index, object] of (objects as Fields[]).entries()) {
      if (object.kind === 'Catalog' && isOurGroup(object))
        this.#catalogObject = () => parseCatalog(source, object);
      if (object.kind === 'Snapshot' && isOurGroup(object)) this.#addFile(source, object);
      if (!isRead(object)) {
        const meant = meantKind(object);
        if (meant && problems.length < mostProblems)
          problems.push({
            file: source,
            cause: `${titleOf(object, index)}: unknown kind`,
            fix: `did you mean "${meant}"?`,
          });
        continue;
      }
      this.kinds.add(object.kind);
      const fault = this.#tryAdd(source, object);
      if (!fault) continue;
      problems.push({ file: source, cause: `${titleOf(object, index)}: ${fault.cause}`, fix: fault.fix });
      if (problems.length >= mostProblems) break;
    }
    if (problems.length > 0) throw new InputError(problems);
  }

  #addFile(file: string, fields: Fields): void {
    if (typeof fields.version === 'number' && fields.version > snapshotVersion) {
      const cause = `this snapshot has version ${fields.version}, and this release reads ${snapshotVersion}`;
      refuse({ file }, cause, 'upgrade poolwright');
    }
    const { data, error } = snapshotFileSchema.safeParse(fields);
    if (!data) {
      const cause = `the Snapshot's ${pathText(error.issues[0]?.path ?? [])} is not valid`;
      refuse({ file }, cause, 'take it again with poolwright snapshot');
    }
    const cluster = data.cluster ?? undefined;
    const other = this.origin;
    if (other && other.cluster !== cluster) {
      const fix = 'plan each by itself, and join the plans with merge-plans';
      refuse({ file }, `this is a snapshot of another cluster than ${other.file}`, fix);
    }
    this.origin = { file, cluster, time: Date.parse(data.time) };
    this.kubernetesVersion = data.kubernetesVersion ?? this.kubernetesVersion;
    this.isComplete ||= data.complete;
    if (data.catalog) this.#catalogObject = () => parseCatalog(file, data.catalog);
    this.add(file, data.objects ?? []);
  }

  #tryAdd(source: string, object: Fields): Pick<Problem, 'cause' | 'fix'> | undefined {
    const set = (each: Fields): void => this.#set(source, each);
    const succeeds = (each: Fields): boolean => {
      try {
        set(each);
        return true;
      } catch {
        return false;
      }
    };
    // Copying would double the time for the kinds that come in thousands, so those are first tried as they are.
    if (plentiful.has(object.kind) && succeeds(object)) return undefined;
    const tidy = withoutNulls(object);
    return succeeds(tidy) ? undefined : diagnose(tidy, set);
  }

  #set(source: string, fields: Fields): void {
    const object = readInto(this.cluster, fields);
    this.#onObject?.(object);
    if (object.kind !== 'ConfigMap') return;
    const record = object as k8s.ConfigMap;
    if (record.metadata.name === recordNames.catalog)
      this.#publishedCatalog = () => unpackCatalog(source, record);
    if (record.metadata.name === recordNames.history)
      this.departures = salvage(historySchema, record.data?.json).value.departures;
  }
}

/** Throws if the object is malformed. `diagnose` can then name the field. */
export function readInto(cluster: Cluster, fields: Fields): k8s.KubeObject {
  checkMetadata(fields.metadata);
  if (fields.kind === 'Pod' && !(isFields(fields.spec) && Array.isArray(fields.spec.containers)))
    throw new TypeError();
  const object = fields as unknown as k8s.KubeObject;
  extraChecks.get(object.kind ?? '')?.(object as never);
  cluster.set(object);
  checkFieldTypes(fields);
  return object;
}

const plentiful = new Set<unknown>([
  'Pod',
  'Node',
  'PersistentVolume',
  'PersistentVolumeClaim',
  'VolumeAttachment',
]);

const isOurGroup = ({ apiVersion }: Fields): boolean =>
  typeof apiVersion === 'string' && apiVersion.startsWith('poolwright');

/** Other tools have kinds named Node and NodePool too. */
function isRead({ kind, apiVersion }: Fields): boolean {
  const groups = groupsByKind.get(kind as string) ?? [];
  if (typeof apiVersion !== 'string') return groups.length > 0 && !apiVersion;
  return groups.some(({ group }) =>
    group === '' ? !apiVersion.includes('/') : apiVersion.startsWith(`${group}/`),
  );
}

/** The kind that a mistyped one resembles. Skipping such an object would silently leave it out of the plan. */
function meantKind({ kind, apiVersion }: Fields): string | undefined {
  const meant = typeof kind === 'string' ? nearest(kind.normalize('NFKC'), groupsByKind.keys()) : undefined;
  return meant && isRead({ kind: meant, apiVersion }) ? meant : undefined;
}

export const isMistyped = (object: Fields): boolean => !isRead(object) && meantKind(object) !== undefined;

export function checkMetadata(metadata: unknown): void {
  if (!isFields(metadata) || (metadata.name ?? '') === '')
    throw new Malformed('metadata.name is missing', 'give it a name');
  const notText = (field: string, value: unknown): Malformed =>
    new Malformed(`metadata.${field} must be text, not ${quote(value)}`, 'put it in quotes');
  for (const field of ['name', 'namespace', 'uid'])
    if (typeof (metadata[field] ?? '') !== 'string') throw notText(field, metadata[field]);
  for (const field of ['labels', 'annotations']) {
    const map = metadata[field];
    if (map === undefined) continue;
    if (!isFields(map)) throw new Malformed(`metadata.${field} is not a map`, 'give keys and values');
    for (const key in map) if (typeof map[key] !== 'string') throw notText(`${field}.${key}`, map[key]);
  }
}

export function titleOf({ kind, metadata }: Fields, index: number): string {
  const { name, namespace } = isFields(metadata) ? metadata : ({} as Fields);
  if (typeof name !== 'string' || name === '') return `object ${index + 1}, a ${String(kind)}`;
  return `${String(kind)} ${typeof namespace === 'string' ? `${namespace}/` : ''}${name}`;
}
