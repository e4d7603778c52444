// Rewrites the objects that etcd holds in an earlier version, so that the version can be taken out of the CRD.
import type { LoopOptions } from '../context.js';
import { CustomResourceDefinition } from '../kinds.js';
import type { Kind } from '../object.js';
import { hasCode } from '../transport.js';
import type { Versions } from './define.js';

/** Every API server must be writing the new version first, or a rewrite would store the old one again. */
const settleMs = 60_000;
const checkEvery = 10 * 60_000;

export function migrationOf(versions: Versions): LoopOptions {
  const name = `${versions.plural}.${versions.group}`;
  let seen: { generation: number | undefined; at: number } | undefined;
  return {
    name: `migrate-${versions.plural}`,
    timeout: 24 * 3_600_000,
    writes: [
      { kind: CustomResourceDefinition, names: [name], verbs: ['get'] },
      { kind: CustomResourceDefinition, names: [name], subresource: 'status', verbs: ['patch'] },
      { kind: versions, verbs: ['list', 'patch'] },
    ],
    async run({ client, clock, log }) {
      const crd = await client.get(CustomResourceDefinition, name);
      const storage = crd?.spec.versions.find((it) => it.storage)?.name;
      // While the CRD stores another version, it belongs to another release of this operator.
      if (!crd || storage !== versions.version || crd.status?.storedVersions?.every((it) => it === storage))
        return checkEvery;
      const { generation, resourceVersion } = crd.metadata;
      if (!seen || seen.generation !== generation) seen = { generation, at: clock.now() };
      if (clock.now() < seen.at + settleMs) return seen.at + settleMs - clock.now();

      // Names first, as the rewrites could outlast a listing's token.
      const all = await client.list(versions as Kind, { metadataOnly: true } as object);
      // The server stores an empty patch if, and only if, the object's bytes then differ.
      for (const object of all)
        await client.patch(versions as Kind, object, {}).catch((error: unknown) => {
          if (!hasCode(error, 404)) throw error;
        });
      await client.patchStatus(
        CustomResourceDefinition,
        name,
        { storedVersions: [storage] },
        { resourceVersion },
      );
      log.info(
        { crd: name, version: storage, objects: all.length },
        'Every object is stored in the present version',
      );
      return checkEvery;
    },
  };
}
