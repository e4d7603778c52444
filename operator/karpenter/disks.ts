import { z } from 'zod';
import { NodeTemplate } from '../../crds/index.js';
import type { Field, Fields } from './field.js';
import type { Family, Image } from './image.js';
import { without } from './short.js';

const schema = NodeTemplate.spec.shape.disks.unwrap().element;
const usual = schema.parse({});

function readDisk(mapping: Field): Fields {
  const { shape } = schema;
  const ebs = mapping.get('ebs');
  const disk = {
    device: mapping.get('deviceName').require(shape.device.unwrap()),
    size: ebs.get('volumeSize').read(shape.size),
    type: ebs.get('volumeType').read(shape.type),
    iops: ebs.get('iops').read(shape.iops),
    throughput: ebs.get('throughput').read(shape.throughput),
    encrypted: ebs.get('encrypted').read(shape.encrypted),
    kmsKeyID: ebs.get('kmsKeyID').read(shape.kmsKeyID),
    snapshotID: ebs.get('snapshotID').isEmpty ? undefined : ebs.get('snapshotID').read(shape.snapshotID),
    volumeInitializationRate: ebs.get('volumeInitializationRate').read(shape.volumeInitializationRate),
    ephemeral: mapping.get('rootVolume').read(z.boolean()),
  };
  const assumed = [
    ...(disk.size === undefined ? [usual.size] : []),
    ...(disk.type === undefined ? [usual.type] : []),
    ...(disk.encrypted === undefined ? ['encrypted'] : []),
  ];
  if (assumed.length > 0)
    ebs.note(`the disk will be ${assumed.join(' and ')}, which Karpenter leaves to EC2`);
  if (ebs.get('deleteOnTermination').read(z.boolean()) === false)
    ebs.get('deleteOnTermination').drop('disks are always deleted with their machine');
  if (disk.snapshotID !== undefined && disk.size === undefined)
    ebs.task(`has no volumeSize; set the disk's size if the snapshot's is not ${usual.size}`);
  return disk;
}

/** Nothing where Karpenter's default disks are ours. */
export function readDisks(mappings: Field, theirs: Family, { family }: Image): Fields[] | undefined {
  const disks = mappings.items().map(readDisk);
  if (disks.length === 0) {
    if (theirs === 'Custom')
      mappings.note(`missing, so the root disk has ${usual.size}, and not the image's own size`);
    return undefined;
  }
  const ubuntuRoot = theirs === 'Ubuntu' ? disks.find(({ device }) => device === '/dev/sda1') : undefined;
  if (ubuntuRoot && family === 'al2023') {
    ubuntuRoot.device = usual.device;
    mappings.note(`/dev/sda1 becomes ${usual.device}, the root disk of al2023`);
  }

  // Without a rootVolume, pods use the family's own disk, which the image brings if no mapping does.
  const device = family === 'bottlerocket' ? '/dev/xvdb' : usual.device;
  let forPods = disks.find(({ ephemeral }) => ephemeral) ?? ubuntuRoot;
  forPods ??= theirs === 'Custom' ? disks.at(-1) : disks.find((disk) => disk.device === device);
  if (!forPods) disks.push((forPods = { device }));
  const isRootImplied = family === 'custom' || (family === 'bottlerocket' && disks.length === 1);
  if (!isRootImplied && !disks.some((disk) => disk.device === usual.device)) {
    disks.push({ device: usual.device, ...(family === 'bottlerocket' && { size: '4Gi' }) });
    mappings.note(`the root disk ${usual.device} is added, so that it is encrypted and its size is known`);
  }
  return disks.map((disk, index) => without(usual, { ...disk, ephemeral: disk === forPods && index > 0 }));
}
