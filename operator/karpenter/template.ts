// An EC2NodeClass, an AWSNodeTemplate or a Provisioner's inline provider, as the spec of one of our templates.
import { z } from 'zod';
import { NodeTemplate } from '../../crds/index.js';
import { readDisks } from './disks.js';
import { text, type Field, type Fields } from './field.js';
import { readImage } from './image.js';
import type { Era } from './kinds.js';
import { readKubelet } from './kubelet.js';
import { readAlphaSelector, readTerms } from './selectors.js';
import { without } from './short.js';

export interface Template {
  readonly spec: Fields;
  /** Whether Karpenter rolls nodes when a newer image appears. */
  readonly followsImage: boolean;
}

const { metadataOptions } = NodeTemplate.spec.shape.aws.unwrap().shape;
export const templateDefaults = NodeTemplate.spec.parse({});

function readMetadataOptions(options: Field, era: Era): Fields {
  const { httpTokens, httpPutResponseHopLimit: hops, httpProtocolIPv6 } = metadataOptions.unwrap().shape;
  if (options.get('httpEndpoint').read(z.enum(['enabled', 'disabled'])) === 'disabled')
    options.get('httpEndpoint').drop('the metadata service is always on');
  if (era === 'alpha' && options.isSet && !options.get('httpTokens').isSet)
    options.note('httpTokens will be required, which Karpenter left to EC2');
  return {
    httpTokens: options.get('httpTokens').read(httpTokens),
    httpPutResponseHopLimit: options.get('httpPutResponseHopLimit').read(hops) ?? (era === 'v1' ? 1 : 2),
    httpProtocolIPv6: options.get('httpProtocolIPv6').read(httpProtocolIPv6),
  };
}

function readProfile(spec: Field): string | undefined {
  const profile = spec.get('instanceProfile').read(text);
  if (profile) {
    spec.get('role').drop('instanceProfile is given too');
    return profile;
  }
  // The profile that Karpenter made for a role is no choice: it is deleted with its class.
  const role = spec.get('role').read(text)?.replace(/.*\//, '');
  if (role)
    spec
      .get('role')
      .task(`becomes aws.instanceProfile; create an instance profile named ${role} that holds this role`);
  else
    spec
      .get('instanceProfile')
      .task("missing; fill in spec.aws.instanceProfile with the nodes' instance profile");
  return role || undefined;
}

function readAws(spec: Field, status: Field, era: Era): Fields {
  const select = (theirs: string, ours: string): Fields[] | undefined => {
    const field = spec.get(era === 'alpha' ? `${theirs}Selector` : `${theirs}SelectorTerms`);
    const selectors = era === 'alpha' ? readAlphaSelector(field) : readTerms(field, status.get(ours));
    if (selectors.length > 0) return selectors;
    field.task(`${field.isEmpty ? 'missing' : 'nothing is left'}; fill in spec.aws.${ours} with ids or tags`);
    return undefined;
  };
  return without(
    { metadataOptions: metadataOptions.parse({}) },
    {
      instanceProfile: readProfile(spec),
      subnets: select('subnet', 'subnets'),
      securityGroups: select('securityGroup', 'securityGroups'),
      metadataOptions: readMetadataOptions(spec.get('metadataOptions'), era),
      instanceStore: spec.get('instanceStorePolicy').read(z.enum(['RAID0'])),
    },
  );
}

function readTags(tags: Field): Fields {
  const own = tags.entries().filter(([key, field]) => {
    if (/^(aws:|poolwright\.dev\/|kubernetes\.io\/cluster\/)/i.test(key)) field.drop('that tag is reserved');
    else if (/^karpenter\.sh\/(nodepool|nodeclaim|provisioner-name|managed-by)$/.test(key))
      field.drop('Karpenter would take the machines for its own');
    else return true;
    return false;
  });
  return Object.fromEntries(own.map(([key, field]) => [key, field.read(text)]));
}

function readUserData(field: Field): string | undefined {
  const userData = field.read(
    text.refine((it) => !it.includes('\uFFFD'), 'not valid UTF-8; save the file as UTF-8'),
  );
  if (userData && /karpenter\.sh\/(unregistered|nodepool|provisioner-name)/.test(userData))
    field.task("kept as it is, but it names Karpenter's taint or pool label; remove those from it");
  return userData;
}

const unsupported = {
  capacityReservationSelectorTerms: 'capacity reservations are not supported',
  placementGroupSelector: 'placement groups are not supported',
  networkInterfaces: 'a machine starts with one network interface',
  associatePublicIPAddress: 'the subnet decides on public addresses',
  connectionTracking: "machines keep EC2's timeouts",
  cpuOptions: "machines keep EC2's CPU options",
  ipPrefixCount: 'the CNI assigns prefixes',
  context: 'fleets are created without a context',
};

/** Nothing for Windows. `arch` is the best guess for an image that is named only by its id. */
export function readTemplate(spec: Field, status: Field, era: Era, arch: string): Template | undefined {
  const { theirs, image } = readImage(spec, status.get('amis'), era, arch);
  if (!image) {
    spec.ignore();
    spec.task('left out, as Windows is not supported; keep Karpenter for these nodes');
    return undefined;
  }
  for (const [key, reason] of Object.entries(unsupported)) spec.get(key).drop(reason);
  if (spec.get('detailedMonitoring').read(z.boolean()))
    spec.get('detailedMonitoring').drop('machines have basic monitoring');
  if (spec.get('launchTemplate').read(text))
    spec.get('launchTemplate').task('dropped; copy its image, disks and user data into the template');
  return {
    followsImage: era !== 'alpha' && image.version === 'latest',
    spec: {
      image,
      disks: readDisks(spec.get('blockDeviceMappings'), theirs, image),
      kubelet: readKubelet(spec.get('kubelet')),
      aws: readAws(spec, status, era),
      tags: readTags(spec.get('tags')),
      userData: readUserData(spec.get('userData')),
    },
  };
}
