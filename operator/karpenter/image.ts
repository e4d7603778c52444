// Which image boots.
import { z } from 'zod';
import { NodeTemplate } from '../../crds/index.js';
import { text, type Field, type Fields } from './field.js';
import type { Era } from './kinds.js';
import { commaList, readAlphaSelector } from './selectors.js';
import { without } from './short.js';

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
  readonly selector?: readonly Fields[];
}

const familyOf = (alias: string): Family | undefined =>
  families.find((family) => alias.startsWith(`${family.toLowerCase()}@`));
const aliasSchema = text.refine(
  (alias) => familyOf(alias) !== undefined && /^\w+@[\w.-]+$/.test(alias),
  'expected an alias such as al2023@latest or bottlerocket@v1.40.0',
);

const term = NodeTemplate.spec.shape.image.unwrap().shape.selector.unwrap().element.shape;

function readTerm(item: Field): Fields {
  const read = (key: 'id' | 'name' | 'owner' | 'ssmParameter'): string | undefined =>
    item.get(key).isEmpty ? undefined : item.get(key).read(term[key]);
  const tags = item.get('tags').readMap(text);
  const terms = {
    id: read('id'),
    name: read('name'),
    tags,
    owner: read('owner'),
    ssmParameter: read('ssmParameter'),
  };
  return without({ tags: {} }, terms);
}

function readAlphaTerms(selector: Field): Fields[] {
  const [name, owners] = ['aws::name', 'aws::owners'].map((key) => selector.get(key).read(text));
  const terms = readAlphaSelector(selector, ['aws::name', 'aws::owners']);
  return (terms.length > 0 ? terms : [{}]).flatMap((each) =>
    (owners === undefined ? [undefined] : commaList(owners)).map((owner) =>
      without({}, { ...each, name, owner }),
    ),
  );
}

function readSelector(selector: Field, era: Era): Fields[] | undefined {
  const terms = (era === 'alpha' ? readAlphaTerms(selector) : selector.items().map(readTerm)).filter(
    (each) => Object.keys(each).length > 0,
  );
  if (terms.length > 0) return terms;
  selector.task('names no image for this family; fill in spec.image.selector with an id, a name or tags');
  return undefined;
}

/** `image` is absent for Windows. */
export function readImage(spec: Field, era: Era): { theirs: Family; image?: Image } {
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
    // Its user data joined the cluster by itself under Karpenter too.
    if (theirs === 'Custom')
      where.note(
        'have userData register the taint poolwright.dev/unregistered:NoSchedule, or pods may land before a node is open',
      );
    else if (family === 'custom')
      where.task(
        `${theirs} boots as the family custom, with userData alone; it must join the cluster with the taint poolwright.dev/unregistered:NoSchedule`,
      );
    return { theirs, image: { family, selector: readSelector(selector, era) } };
  }
  if (family !== 'custom') return { theirs, image: { family, version: alias?.split('@')[1] ?? 'latest' } };
  where.task(
    `${theirs} is not supported and becomes the latest al2023; check that user data and daemons suit it`,
  );
  return { theirs, image: { family: 'al2023', version: 'latest' } };
}
