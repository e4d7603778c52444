// The plan of a change to a `World`, made as a user would: from a snapshot file of it.
import { parseManifests } from '../../gitops/load/index.js';
import { LoadedSnapshot } from '../../operator/input/index.js';
import { preview } from '../../operator/preview/index.js';
import { SnapshotWriter } from '../../operator/snapshot/file.js';

const manifestsOf = (objects) =>
  parseManifests([{ path: 'pools.json', bytes: Buffer.from(JSON.stringify(objects)) }]);

export function snapshotText(world, header = {}) {
  const writer = new SnapshotWriter();
  for (const object of world.store.all()) writer.add(object);
  return [...writer.text({ time: world.now, complete: true, catalog: world.catalog, ...header })].join('');
}

export function previewOf(world, objects, base?) {
  const loaded = new LoadedSnapshot();
  loaded.add('cluster.json', [JSON.parse(snapshotText(world))]);
  return preview({ proposal: manifestsOf(objects), base: base && manifestsOf(base), loaded, now: world.now });
}

/** Applies the objects, and deletes the pools that they lack. */
export function merge(world, objects) {
  for (const name of world.store.cluster.pools.keys())
    if (!objects.some(({ kind, metadata }) => kind === 'NodePool' && metadata.name === name))
      world.delete('NodePool', name);
  return world.forget().apply(...objects);
}

/** The reasons of the warnings that the change causes. */
export const warningsCausedBy = (plan) =>
  plan.warnings.flatMap(({ reason, anyway }) => (anyway ? [] : reason));
