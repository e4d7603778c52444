// What can be known of a template without asking AWS. Pure, and free of the SDK, so that `validate` can use it.
import { z } from 'zod';
import { type Blueprint, labels, taints, type TemplateSpec } from '../../../crds/index.js';
import { TemplateRejected } from '../cloud.js';
import { checkDisk, checkRoot, disksOf } from './disks.js';
import { isRelease, reject, settingsOf } from './settings.js';
import { isReservedTag, mostUserTags } from './tags.js';
import { type ClusterFacts, userDataFor } from './user-data/index.js';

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
  const { instanceStore, associatePublicIPAddress, networkInterfaces = [] } = settingsOf(template);
  if (image.ids && !image.ids.amd64 && !image.ids.arm64)
    reject(['image'], 'image.ids is empty', 'name an image for amd64 or arm64, or remove it');
  if (image.family === 'custom' && isRelease(template))
    reject(
      ['image'],
      'image: the family custom has no releases',
      'name its images in image.ids or image.selector',
    );
  if (image.family === 'custom' && (instanceStore === 'RAID0' || template.kubelet.clusterDNS.length > 0))
    reject(
      ['image'],
      'image: the family custom boots with userData alone',
      'set up instanceStore and clusterDNS there',
    );
  if (image.family !== 'al2023' && Object.keys(template.kubelet.extraConfig ?? {}).length > 0)
    reject(
      ['kubelet', 'extraConfig'],
      `kubelet.extraConfig: ${image.family} does not read it`,
      'use userData',
    );
  if (image.family === 'bottlerocket') checkBottlerocket(template);
  if (
    associatePublicIPAddress &&
    networkInterfaces.filter((it) => it.interfaceType === 'interface').length > 1
  )
    reject(
      ['aws', 'associatePublicIPAddress'],
      'aws: a machine with several interfaces gets no public address',
      'remove associatePublicIPAddress, or the other interfaces',
    );
  const reserved = Object.keys(tags).find(isReservedTag);
  if (reserved !== undefined)
    reject(['tags'], `tags: the key ${JSON.stringify(reserved)} is reserved`, 'remove it');
  if (Object.keys(tags).length > mostUserTags)
    reject(['tags'], `tags: at most ${mostUserTags} fit`, 'remove some');
  template.disks.forEach(checkDisk);
  disksOf(template);
  if (isRelease(template)) checkRoot(template);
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

/** Bottlerocket is stricter than a kubelet, and does not boot with a setting that it refuses. */
function checkBottlerocket({ kubelet }: TemplateSpec): void {
  for (const field of ['evictionHard', 'evictionSoft'] as const)
    for (const [signal, threshold] of Object.entries(kubelet[field] ?? {}))
      if (threshold === '100%')
        reject(
          ['kubelet', field, signal],
          `kubelet.${field}: bottlerocket refuses 100%`,
          'write 0% to turn it off',
        );
  const index = kubelet.clusterDNS.findIndex((it) => !z.union([z.ipv4(), z.ipv6()]).safeParse(it).success);
  if (index >= 0)
    reject(
      ['kubelet', 'clusterDNS', index],
      'kubelet.clusterDNS: bottlerocket takes only plain IP addresses',
      'write one such as 10.100.0.10',
    );
}

/** What may well be a mistake, and does not keep a node from joining for sure. */
export function doubtsAbout({ image, userData, kubelet }: TemplateSpec): TemplateRejected[] {
  const doubts: TemplateRejected[] = [];
  if (image.family === 'al2023' && /^[^#\n]*\/etc\/eks\/bootstrap\.sh/m.test(userData))
    doubts.push(
      new TemplateRejected('userData: on al2023, /etc/eks/bootstrap.sh only prints an error', {
        path: ['userData'],
        fix: 'remove the call, and write its settings under kubelet or in the pool',
      }),
    );
  const reservesPids = (kubelet.kubeReserved.pid ?? kubelet.systemReserved.pid) !== undefined;
  if (image.family === 'bottlerocket' && reservesPids && (image.version !== 'latest' || image.ids))
    doubts.push(
      new TemplateRejected(
        'kubelet: a bottlerocket from before the autumn of 2025 does not boot with a pid reservation',
        {
          path: ['kubelet'],
          fix: 'check the date of this release',
        },
      ),
    );
  return doubts;
}
