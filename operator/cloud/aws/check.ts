// What can be known of a template without asking AWS. Pure, and free of the SDK, so that `validate` can use it.
import { amountOf, type Blueprint, labels, taints, type TemplateSpec } from '../../../crds/index.js';
import { type FieldPath, TemplateRejected } from '../cloud.js';
import { isReservedTag, mostUserTags } from './tags.js';
import { type ClusterFacts, userDataFor } from './user-data.js';

export type AwsSettings = NonNullable<TemplateSpec['aws']>;
type Disk = TemplateSpec['disks'][number];

function reject(path: FieldPath, problem: string, fix: string): never {
  throw new TemplateRejected(problem, { path, fix });
}

export function settingsOf({ aws }: TemplateSpec): AwsSettings {
  return aws ?? reject(['aws'], 'aws is missing', 'add it, with instanceProfile, subnets and securityGroups');
}

/** Bottlerocket keeps pods on a second disk. A template's only disk is that one, and a small root disk is added. */
export function disksOf({ disks, image }: TemplateSpec): readonly Disk[] {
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

function checkDisk(disk: Disk, index: number): void {
  const { type, iops, throughput, encrypted, kmsKeyID } = disk;
  const refuse = (cause: string, fix: string): never =>
    reject(['disks', index], `disks[${index}]: ${cause}`, fix);
  const isProvisioned = type === 'io1' || type === 'io2';
  if (gibOf(disk) < 1 || gibOf(disk) > 65_536) refuse('EBS takes a size from 1Gi to 64Ti', 'correct it');
  if (isProvisioned && iops === undefined) refuse(`${type} needs iops`, 'add it');
  if (iops !== undefined && !isProvisioned && type !== 'gp3')
    refuse(`${type} takes no iops`, 'remove it, or use gp3');
  if (throughput !== undefined && type !== 'gp3')
    refuse(`${type} takes no throughput`, 'remove it, or use gp3');
  if (kmsKeyID !== undefined && !encrypted)
    refuse('kmsKeyID needs encryption', 'remove it or encrypted: false');
}

/** As long as what EKS gives, or a little longer. */
const typicalCluster: ClusterFacts = {
  name: 'n'.repeat(100),
  endpoint: 'e'.repeat(90),
  certificateAuthority: 'c'.repeat(1500),
  serviceCidr: 'fd00:0000:0000::/108',
  version: '',
};

/** Throws TemplateRejected. A pool's labels and taints add to the user data. */
export function checkTemplate(template: TemplateSpec, pool?: Omit<Blueprint, 'template'>): void {
  const { image, tags } = template;
  const { instanceStore } = settingsOf(template);
  if (image.ids && !image.ids.amd64 && !image.ids.arm64)
    reject(['image'], 'image.ids is empty', 'name an image for amd64 or arm64, or remove it');
  if (image.family === 'custom' && !image.ids)
    reject(['image'], 'image: the family custom has no releases', 'name its images in image.ids');
  if (image.family === 'custom' && (instanceStore === 'RAID0' || template.kubelet.clusterDNS.length > 0))
    reject(
      ['image'],
      'image: the family custom boots with userData alone',
      'set up instanceStore and clusterDNS there',
    );
  const reserved = Object.keys(tags).find(isReservedTag);
  if (reserved !== undefined)
    reject(['tags'], `tags: the key ${JSON.stringify(reserved)} is reserved`, 'remove it');
  if (Object.keys(tags).length > mostUserTags)
    reject(['tags'], `tags: at most ${mostUserTags} fit`, 'remove some');
  template.disks.forEach(checkDisk);
  disksOf(template);
  userDataFor({
    cluster: typicalCluster,
    template,
    type: { capacity: { pods: 737 }, overhead: { cpu: '1000m', memory: '10000Mi' } },
    labels: { ...pool?.labels, [labels.pool]: 'p'.repeat(63), [labels.templateHash]: 'h'.repeat(15) },
    taints: [
      ...(pool?.taints ?? []),
      ...(pool?.startupTaints ?? []),
      { key: taints.unregistered, effect: 'NoSchedule' },
    ],
  });
}
