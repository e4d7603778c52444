// An EC2NodeClass, an AWSNodeTemplate or a Provisioner's inline provider, as the spec of one of our templates.
import { NodeTemplate } from '../../crds/index.js';
import { isReservedTag } from '../cloud/aws/tags.js';
import { readAws } from './aws.js';
import { readDisks } from './disks.js';
import { text, type Field, type Fields } from './field.js';
import { readImage } from './image.js';
import type { Era } from './kinds.js';
import { readKubelet, readKubeletIn } from './kubelet.js';

export interface Template {
  readonly spec: Fields;
  /** Whether Karpenter rolls nodes when a newer image appears. */
  readonly followsImage: boolean;
  /** Kubelet settings that the user data makes, and that the plan must know of. */
  readonly kubeletInUserData?: Fields;
}

export const templateDefaults = NodeTemplate.spec.parse({});

function readTags(tags: Field): Fields {
  const own = tags.entries().filter(([key, field]) => {
    if (isReservedTag(key)) field.drop('that tag is reserved');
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

/** Nothing for Windows. */
export function readTemplate(spec: Field, era: Era): Template | undefined {
  const { theirs, image } = readImage(spec, era);
  if (!image) {
    spec.ignore();
    spec.task('left out, as Windows is not supported; keep Karpenter for these nodes');
    return undefined;
  }
  if (spec.get('launchTemplate').read(text))
    spec.get('launchTemplate').task('dropped; copy its image, disks and user data into the template');
  const userData = readUserData(spec.get('userData'));
  const isSearched = image.selector?.some(({ id }) => id === undefined) ?? false;
  return {
    followsImage: era !== 'alpha' && (image.version === 'latest' || isSearched),
    kubeletInUserData: readKubeletIn(spec.get('userData'), image),
    spec: {
      image,
      disks: readDisks(spec.get('blockDeviceMappings'), theirs, image),
      kubelet: readKubelet(spec.get('kubelet')),
      aws: readAws(spec, era),
      tags: readTags(spec.get('tags')),
      userData,
    },
  };
}
