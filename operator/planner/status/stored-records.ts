// Warnings about stored records that this release cannot read, or can read only in part.
import type { FleetView } from '../fleet/index.js';
import type { Pool } from '../fleet/pools.js';
import type { Deciding } from '../pass/index.js';

export function warnOfStoredRecords({ fleet, decisions }: Deciding<FleetView>): void {
  for (const [name, { namespace, fault }] of fleet.cluster.recordFaults)
    decisions.warn(
      `ConfigMap ${namespace}/${name}`,
      'RecordUnreadable',
      `part or all of ${name} cannot be read (${fault}); the rest is used, and the next write keeps the old text under the key \`unreadable\``,
    );
  // One warning for each pool and reason, as only one becomes an Event.
  for (const pool of fleet.pools.values())
    for (const [reason, messages] of [
      ['RecordUnreadable', unreadableIn(pool)],
      ['UnknownFields', unknownFieldsIn(pool)],
    ] as const)
      if (messages.length > 0) decisions.warn(`NodePool ${pool.name}`, reason, messages.join('; '));
}

function unreadableIn({ unreadableRevisions, revisions, undoFault }: Pool): string[] {
  return [
    ...unreadableRevisions.map(
      ({ name, fault }) =>
        `the revision ${name} cannot be read (${fault}), so it is kept and launches nothing`,
    ),
    ...revisions.flatMap(({ name = '', verdictFault }) =>
      verdictFault === undefined
        ? []
        : [`the verdict of ${name} cannot be read (${verdictFault}), so it counts as none`],
    ),
    ...(undoFault === undefined ? [] : [`the undo cannot be read (${undoFault}), so the roll is held`]),
  ];
}

function unknownFieldsIn({ launchable }: Pool): string[] {
  return launchable.flatMap(({ name = '', unknownFields }) =>
    unknownFields
      ? [
          `new nodes of ${name} are built without ${unknownFields.join(', ')}, which this release does not know`,
        ]
      : [],
  );
}
