import {
  apiVersion,
  type Catalog,
  type ClusterPolicy,
  type NodePool,
  type NodeTemplate,
} from '../../crds/index.js';
import { appliedOf, parseManifests } from '../../gitops/load/index.js';
import { refuse } from '../../gitops/load/problem.js';
import { isFields } from '../../gitops/load/values.js';
import { parseCatalog, LoadedSnapshot } from '../input/index.js';
import { forecast } from '../planner/index.js';
import type { Plan } from '../planner/types.js';
import { missingKinds, preview } from '../preview/index.js';

/** What a Snapshot takes besides the objects. */
export interface SnapshotOptions {
  /** Instance types and prices. Default: the Catalog among the objects. */
  readonly catalog?: Catalog;
  /** In milliseconds since 1970. Default: when the snapshot file was taken, or else the present. */
  readonly now?: number;
}

/** A cluster at one moment. No forecast changes it, so one Snapshot serves any number of them. */
export class Snapshot {
  readonly #loaded = new LoadedSnapshot();
  readonly #catalog: Catalog;
  readonly #now: number;

  /**
   * Takes plain Kubernetes objects, each with its `kind`, or the parsed file of `poolwright snapshot` as
   * one of them. Kinds that have no bearing on nodes are ignored. Throws, naming each object that it cannot read.
   */
  constructor(objects: Iterable<object>, { catalog, now }: SnapshotOptions = {}) {
    this.#loaded.add('objects', itemsOf([...objects]));
    const found = catalog ? parseCatalog('catalog', catalog) : this.#loaded.catalog();
    this.#catalog = found ?? refuse({ file: 'objects' }, 'none is a Catalog', 'give the option catalog');
    this.#now = now ?? this.#loaded.origin?.time ?? Date.now();
    if (!Number.isFinite(this.#now))
      refuse({ file: 'now' }, 'it is not a time', 'give milliseconds since 1970');
  }

  /**
   * What the operator would do until the cluster settles, if every launch succeeds. A proposal is all the
   * templates and pools after a change: a pool that it lacks is deleted. Throws if one of them is not valid.
   */
  forecast(proposal?: readonly (NodeTemplate | NodePool | ClusterPolicy)[]): Plan {
    const [loaded, catalog, now] = [this.#loaded, this.#catalog, this.#now];
    if (!proposal) {
      const plan = forecast({ cluster: loaded.cluster, catalog, now });
      return { ...plan, warnings: [...missingKinds(loaded, plan), ...plan.warnings] };
    }
    const files = proposal.map((object, index) => ({
      path: `proposal[${index}]`,
      bytes: Buffer.from(JSON.stringify(object)),
    }));
    const manifests = parseManifests(files);
    // A pool that the parser skipped would be planned as deleted, so refuse it.
    const read = new Set(appliedOf(manifests).map(({ file }) => file));
    for (const { path } of files)
      if (!read.has(path))
        refuse(
          { file: path },
          `it is no NodePool, NodeTemplate or ClusterPolicy of ${apiVersion}`,
          'correct it or leave it out',
        );
    return preview({ proposal: manifests, loaded, catalog, now });
  }
}

/** A List, as kubectl prints one, stands for its items. */
function itemsOf(objects: readonly unknown[]): object[] {
  return objects.flatMap((object, index) => {
    if (!isFields(object) || typeof object.kind !== 'string')
      refuse({ file: 'objects' }, `object ${index + 1} has no kind`, 'give it as kubectl get prints it');
    return object.kind.endsWith('List') && Array.isArray(object.items) ? itemsOf(object.items) : [object];
  });
}
