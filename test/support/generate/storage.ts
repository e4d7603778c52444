import { labels } from '../../../crds/index.js';
import { bindCompleted, bound, ebs, ebsZone, selectedNode } from '../checker/claims.js';
import type { World } from '../checker/world.js';
import type { Dice } from './dice.js';
import { files, object, zones } from './fixtures.js';

export const deletedAt = '2026-06-01T00:00:20Z';

const among = (key: string, ...terms: string[][]) => ({
  required: {
    nodeSelectorTerms: terms.map((values) => ({ matchExpressions: [{ key, operator: 'In', values }] })),
  },
});
const onSomeHost = (dice: Dice) => among(labels.hostname, [`node${dice.between(0, 2)}`]);

const claimSpec = (dice: Dice, storageClassName: string | undefined, mode = 'ReadWriteOnce') => ({
  storageClassName,
  accessModes: [mode],
  resources: { requests: { storage: dice.pick(['5Gi', '5Gi', '20Gi']) } },
});

const volumeOf = (name: string, spec: object, volumeLabels?: object) =>
  object(
    'v1',
    'PersistentVolume',
    { name, labels: volumeLabels },
    {
      spec: {
        accessModes: ['ReadWriteOnce'],
        capacity: { storage: '20Gi' },
        storageClassName: 'standard',
        ...spec,
      },
    },
  );

const dynamicClass = (dice: Dice) =>
  dice.pick([
    undefined,
    'standard',
    'zone-a',
    'zone-b-or-c',
    'in-tree',
    'in-tree-legacy',
    'tracked',
    'tracked',
  ]);

/** Adds what the cluster offers to claims: static volumes, published capacity, and attachments that linger. */
export function addStorage(dice: Dice, world: World): void {
  dice.times(0, 4, (index) => {
    const name = `static${index}`;
    const local = dice.chance(0.5);
    const spec = {
      storageClassName: dice.pick(['static', 'static', 'static', 'zone-a']),
      // No two sizes are equal, as the scheduler would then take either.
      capacity: { storage: `${dice.pick([6, 21]) + index}Gi` },
      volumeMode: dice.maybe(0.1, () => 'Block'),
      nodeAffinity: local ? onSomeHost(dice) : among(labels.zone, dice.some(1, 2, zones)),
      ...(local ? { local: { path: '/mnt/disk' } } : { csi: { driver: ebs, volumeHandle: name } }),
    };
    const phase = dice.chance(0.9) ? 'Available' : 'Failed';
    world.put({ ...volumeOf(name, spec, { speed: dice.pick(['fast', 'slow']) }), status: { phase } });
  });
  dice.times(0, 2, (index) =>
    world.put(
      object(
        'storage.k8s.io/v1',
        'CSIStorageCapacity',
        { name: `space${index}`, namespace: 'agents' },
        {
          storageClassName: 'tracked',
          nodeTopology: dice.maybe(0.95, () => ({ matchLabels: { [labels.zone]: dice.pick(zones) } })),
          capacity: dice.pick(['10Gi', '100Gi']),
          maximumVolumeSize: dice.maybe(0.3, () => dice.pick(['1Gi', '8Gi'])),
        },
      ),
    ),
  );
  for (const { metadata } of world.all('Node').filter(() => dice.chance(0.15))) {
    const name = `left-on-${metadata.name}`;
    world.put(
      { ...volumeOf(name, { csi: { driver: ebs, volumeHandle: name } }), status: { phase: 'Released' } },
      object(
        'storage.k8s.io/v1',
        'VolumeAttachment',
        { name },
        {
          spec: { attacher: ebs, nodeName: metadata.name, source: { persistentVolumeName: name } },
        },
      ),
    );
  }
}

/** One volume of a workload, as a function that gives it to a replica and adds the objects behind it. */
export function generateVolume(dice: Dice, world: World, namespace: string, id: string) {
  if (dice.chance(0.12)) {
    const spec = claimSpec(dice, dice.chance(0.15) ? 'static' : dynamicClass(dice));
    return () => ({ ephemeral: { volumeClaimTemplate: { spec } } });
  }
  if (dice.chance(0.05))
    return () => ({ awsElasticBlockStore: { volumeID: `vol-${id.replaceAll('-', '')}` } });

  const shared = dice.chance(0.3);
  const mode = dice.pick(shared ? ['ReadWriteOnce', 'ReadWriteOncePod', 'ReadWriteMany'] : ['ReadWriteOnce']);
  const make = dice.pick([
    existing,
    existing,
    existing,
    waiting,
    waiting,
    waiting,
    waiting,
    dice.pick([waiting, broken]),
  ]);
  const spec = claimSpec(
    dice,
    mode === 'ReadWriteMany' ? 'files' : dice.chance(0.25) ? 'static' : dynamicClass(dice),
    mode,
  );
  return (replica: number) => {
    const name = shared ? id : `${id}-${replica}`;
    if (!shared || replica === 0)
      world.put(...make(dice, object('v1', 'PersistentVolumeClaim', { name, namespace }, { spec }), world));
    return { persistentVolumeClaim: { claimName: name } };
  };
}

function existing(dice: Dice, claim) {
  const name = `volume-${claim.metadata.name}`;
  const { accessModes } = claim.spec;
  if (accessModes[0] === 'ReadWriteMany')
    return bound(claim, volumeOf(name, { accessModes, csi: { driver: files, volumeHandle: name } }));
  const csi = { accessModes, csi: { driver: ebs, volumeHandle: name } };
  const inTree = { accessModes, awsElasticBlockStore: { volumeID: `vol-${name.replaceAll('-', '')}` } };
  const [zone, other] = dice.shuffled(zones);
  const zoneKey = dice.pick([labels.zone, labels.legacyZone]);
  return bound(
    claim,
    dice.pick([
      volumeOf(name, { ...csi, nodeAffinity: among(ebsZone, [zone]) }),
      volumeOf(name, { ...csi, nodeAffinity: among(zoneKey, [zone]) }),
      volumeOf(name, { ...csi, nodeAffinity: among(labels.zone, [zone], [other]) }),
      volumeOf(name, csi, { [zoneKey]: dice.pick([zone, `${zone}__${other}`]) }),
      volumeOf(name, { ...inTree, nodeAffinity: among(labels.zone, [zone]) }, { [zoneKey]: zone }),
      volumeOf(name, { accessModes, local: { path: '/mnt/disk' }, nodeAffinity: onSomeHost(dice) }),
    ]),
  );
}

function waiting(dice: Dice, claim, world: World) {
  const { metadata, spec } = claim;
  if (spec.storageClassName === 'static') {
    if (dice.chance(0.2))
      return [{ ...claim, spec: { ...spec, selector: { matchLabels: { speed: 'fast' } } } }];
    if (dice.chance(0.8)) return [claim];
    const reserved = {
      storageClassName: 'static',
      accessModes: spec.accessModes,
      claimRef: metadata,
      local: { path: '/mnt/disk' },
      nodeAffinity: onSomeHost(dice),
    };
    return [claim, { ...volumeOf(`kept-for-${metadata.name}`, reserved), status: { phase: 'Available' } }];
  }
  const node = dice.maybe(0.12, () => dice.pick(world.all('Node')));
  return [
    node
      ? { ...claim, metadata: { ...metadata, annotations: { [selectedNode]: node.metadata.name } } }
      : claim,
  ];
}

/** A claim that no node can help. */
function broken(dice: Dice, claim) {
  const withSpec = (spec: object) => ({ ...claim, spec: { ...claim.spec, ...spec } });
  const [volume, boundClaim] = existing(dice, claim);
  return dice.pick([
    [],
    [withSpec({ storageClassName: 'immediate' })],
    [withSpec({ storageClassName: 'unknown' })],
    [withSpec({ storageClassName: '' })],
    [volume, withSpec({ volumeName: volume.metadata.name })],
    [volume, { ...boundClaim, metadata: { ...boundClaim.metadata, deletionTimestamp: deletedAt } }],
    [{ ...boundClaim, status: { phase: 'Lost' } }],
    [
      {
        ...withSpec({ volumeName: 'gone' }),
        metadata: { ...claim.metadata, annotations: { [bindCompleted]: 'yes' } },
      },
    ],
  ]);
}
