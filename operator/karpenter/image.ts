// Which image boots. Karpenter searches for images; a template names a release or exact ids.
import { z } from 'zod';
import { labels } from '../../crds/index.js';
import { text, type Field } from './field.js';
import type { Era } from './kinds.js';
import { commaList, idKeys } from './selectors.js';

const families = [
  'AL2',
  'AL2023',
  'Bottlerocket',
  'Ubuntu',
  'Custom',
  'Windows2019',
  'Windows2022',
  'Windows2025',
] as const;
export type Family = (typeof families)[number];

export interface Image {
  readonly family: 'al2023' | 'bottlerocket' | 'custom';
  readonly version?: string;
  readonly ids?: Readonly<Record<string, string>>;
}

const familyOf = (alias: string): Family | undefined =>
  families.find((family) => alias.startsWith(`${family.toLowerCase()}@`));
const aliasSchema = text.refine(
  (alias) => familyOf(alias) !== undefined && /^\w+@[\w.-]+$/.test(alias),
  'expected an alias such as al2023@latest or bottlerocket@v1.40.0',
);

const statusImages = z.array(
  z.object({
    id: text,
    requirements: z.array(z.object({ key: text, operator: text, values: z.array(text).optional() })),
  }),
);

/** By architecture, what a dump's status shows. An image for accelerators counts only if there is no other. */
function resolvedIds(status: Field): Record<string, string> {
  const images = status.peek(statusImages) ?? [];
  const isPlain = ({ requirements }: (typeof images)[number]): boolean =>
    !requirements.some(({ operator }) => operator === 'Exists');
  const ids: Record<string, string> = {};
  for (const arch of ['amd64', 'arm64']) {
    const own = images.filter(({ requirements }) =>
      requirements.some(({ key, values }) => key === labels.arch && values?.includes(arch)),
    );
    const image = own.find(isPlain) ?? own[0];
    if (image) ids[arch] = image.id;
  }
  return ids;
}

/** The ids that the selector names, or none if it also searches. */
function namedIds(selector: Field, era: Era): string[] {
  if (era === 'alpha') {
    const entries = Object.entries(selector.readMap(text));
    return entries.every(([key]) => idKeys.includes(key))
      ? entries.flatMap(([, list]) => commaList(list))
      : [];
  }
  const ids = selector.items().map((term) => {
    for (const key of ['name', 'owner', 'ssmParameter']) term.get(key).read(text);
    term.get('tags').readMap(text);
    return term.get('id').read(text);
  });
  return ids.every((id) => id !== undefined) ? ids : [];
}

function readIds(selector: Field, status: Field, era: Era, arch: string): Record<string, string> {
  const [id, ...others] = namedIds(selector, era);
  const resolved = resolvedIds(status);
  if (Object.keys(resolved).length > 0) {
    selector.note(
      'becomes the ids that the status shows, one for each architecture; newer images are not looked for',
    );
    return resolved;
  }
  if (id !== undefined && others.length === 0) {
    selector.note(`${id} is taken to be for ${arch}; correct image.ids if it is not`);
    return { [arch]: id };
  }
  selector.task('images are not searched for; fill in spec.image.ids with an id for amd64, arm64 or both');
  return {};
}

/** `image` is absent for Windows. `arch` is the best guess for an image that is named only by its id. */
export function readImage(
  spec: Field,
  status: Field,
  era: Era,
  arch: string,
): { theirs: Family; image?: Image } {
  const selector = spec.get(era === 'alpha' ? 'amiSelector' : 'amiSelectorTerms');
  const aliasField = era === 'alpha' ? undefined : selector.items()[0]?.get('alias');
  const alias = aliasField?.read(aliasSchema);
  const familyField = spec.get('amiFamily');
  const stated = familyField.read(z.enum(families)) ?? familyOf(alias ?? '');
  const theirs = stated ?? (era === 'alpha' ? 'AL2' : 'AL2023');
  if (theirs.startsWith('Windows')) return { theirs };
  if (!stated && era !== 'alpha') familyField.task('missing, so al2023 is assumed; check spec.image.family');

  const family = theirs === 'AL2023' ? 'al2023' : theirs === 'Bottlerocket' ? 'bottlerocket' : 'custom';
  const where = familyField.isSet ? familyField : (aliasField ?? familyField);
  if (theirs === 'Custom' || (alias === undefined && !selector.isEmpty)) {
    if (family === 'custom')
      where.task(
        `${theirs} boots as the family custom, with userData alone; it must join the cluster with the taint poolwright.dev/unregistered:NoSchedule`,
      );
    return { theirs, image: { family, ids: readIds(selector, status, era, arch) } };
  }
  if (family !== 'custom') return { theirs, image: { family, version: alias?.split('@')[1] ?? 'latest' } };
  where.task(
    `${theirs} is not supported and becomes the latest al2023; check that user data and daemons suit it`,
  );
  return { theirs, image: { family: 'al2023', version: 'latest' } };
}
