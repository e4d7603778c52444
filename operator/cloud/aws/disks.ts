// A template's disks, as EBS takes them. Pure.
import { amountOf, type TemplateSpec } from '../../../crds/index.js';
import { reject } from './settings.js';

export type Disk = TemplateSpec['disks'][number];

/** A disk's default device, and the root of both families. */
export const usualRoot = '/dev/xvda';

/** Bottlerocket keeps pods on a second disk. A template's only disk is that one, and a small root disk is added. */
function familyDisksOf({ disks, image }: TemplateSpec): readonly Disk[] {
  const [first] = disks;
  if (image.family !== 'bottlerocket' || !first) return disks;
  if (disks.length === 1 && ['/dev/xvda', '/dev/xvdb'].includes(first.device)) {
    const { encrypted, kmsKeyID } = first;
    return [
      { device: '/dev/xvda', size: '4Gi', type: 'gp3', encrypted, kmsKeyID, ephemeral: false },
      { ...first, device: '/dev/xvdb' },
    ];
  }
  if ((disks.find(({ ephemeral }) => ephemeral) ?? first).device !== '/dev/xvdb')
    reject(['disks'], 'disks: bottlerocket keeps pods on /dev/xvdb', 'give that disk, with ephemeral: true');
  return disks;
}

export const gibOf = ({ size }: Disk): number => Math.ceil(amountOf('memory', size) / 2 ** 30);

const isSameDevice = (a: string, b: string): boolean => a.replace('/dev/', '') === b.replace('/dev/', '');

/** The disks of a machine whose image has this root. The disk on the default device is the root, whatever that is called. */
export function disksOf(template: TemplateSpec, root = usualRoot): readonly Disk[] {
  const disks = familyDisksOf(template);
  const first =
    disks.find(({ device }) => isSameDevice(device, root)) ??
    disks.find(({ device }) => device === usualRoot);
  return disks.map((disk) => (disk === first ? { ...disk, device: root } : disk));
}

/** Unless a disk takes its place, the root keeps the image's size and encryption. */
export function checkRoot(template: TemplateSpec, root = usualRoot): void {
  const disk = disksOf(template, root).find(({ device }) => device === root);
  if (!disk) reject(['disks'], `disks: none is the image's root, ${root}`, 'add one with that device');
  if (disk.type === 'st1' || disk.type === 'sc1')
    reject(['disks'], `disks: a machine cannot boot from ${disk.type}`, `use gp3 for ${root}`);
}

type Range = readonly [least: number, most: number];

/** `size` is in GiB. `iopsPerGib` bounds what lies above the least. */
const offered: Record<Disk['type'], { size: Range; iops?: Range; iopsPerGib?: number; throughput?: Range }> =
  {
    gp3: { size: [1, 65_536], iops: [3000, 80_000], iopsPerGib: 500, throughput: [125, 2000] },
    gp2: { size: [1, 16_384] },
    io1: { size: [4, 16_384], iops: [100, 64_000], iopsPerGib: 50 },
    io2: { size: [4, 65_536], iops: [100, 256_000], iopsPerGib: 1000 },
    st1: { size: [125, 16_384] },
    sc1: { size: [125, 16_384] },
    standard: { size: [1, 1024] },
  };

export function checkDisk(disk: Disk, index: number): void {
  const { type, iops, throughput, encrypted, kmsKeyID } = disk;
  const limits = offered[type];
  const refuse = (cause: string, fix: string): never =>
    reject(['disks', index], `disks[${index}]: ${cause}`, fix);
  const checkRange = (name: 'size' | 'iops' | 'throughput', value: number | undefined, unit = ''): void => {
    if (value === undefined) return;
    const [least, most] = limits[name] ?? refuse(`${type} takes no ${name}`, 'remove it, or use gp3');
    if (value < least || value > most)
      refuse(`the ${name} of ${type} is from ${least}${unit} to ${most}${unit}`, 'correct it');
  };
  checkRange('size', gibOf(disk), 'Gi');
  if (type.startsWith('io') && iops === undefined) refuse(`${type} needs iops`, 'add it');
  checkRange('iops', iops);
  checkRange('throughput', throughput);
  const { iops: [leastIops] = [0], iopsPerGib = 0 } = limits;
  if ((iops ?? 0) > Math.max(leastIops, iopsPerGib * gibOf(disk)))
    refuse(`${type} gives ${iopsPerGib} iops for each GiB at most`, 'lower iops, or enlarge the disk');
  if (throughput !== undefined && throughput * 4 > (iops ?? leastIops))
    refuse(`a throughput of ${throughput} needs ${throughput * 4} iops`, 'raise iops, or lower throughput');
  if (kmsKeyID !== undefined && !encrypted)
    refuse('kmsKeyID needs encryption', 'remove it or encrypted: false');
  if (disk.volumeInitializationRate !== undefined && disk.snapshotID === undefined)
    refuse('volumeInitializationRate is for a snapshot', 'add snapshotID, or remove it');
}
