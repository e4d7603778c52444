// Subnets and security groups. Alpha has one map with comma lists; later versions have a list of terms.
import { z } from 'zod';
import { text, type Field, type Fields } from './field.js';
import { without } from './short.js';

export const idKeys = ['aws-ids', 'aws::ids'];
export const commaList = (list: string): string[] => list.split(',').map((each) => each.trim());
const mostSelectors = 30;

export function readAlphaSelector(selector: Field): Fields[] {
  const entries = Object.entries(selector.readMap(text));
  const ids = entries.filter(([key]) => idKeys.includes(key)).flatMap(([, list]) => commaList(list));
  let terms: Record<string, string>[] = [{}];
  for (const [key, list] of entries.filter(([key]) => !idKeys.includes(key))) {
    terms = terms.flatMap((tags) => commaList(list).map((value) => ({ ...tags, [key]: value || '*' })));
    if (terms.length <= mostSelectors) continue;
    selector.refuse(`its lists come to more than ${mostSelectors} combinations; select by id or by one tag`);
    return [];
  }
  if (entries.length === 0) return [];
  return (ids.length > 0 ? ids : [undefined]).flatMap((id) =>
    terms.map((tags) => without({ tags: {} }, { id, tags })),
  );
}

/** `resolved` is the list in the status, which a dump has. It stands in for terms that go by name. */
export function readTerms(terms: Field, resolved: Field): Fields[] {
  const known = resolved.peek(z.array(z.object({ id: text, name: text.optional() }))) ?? [];
  return terms.items().flatMap((term) => {
    const name = term.get('name').read(text);
    const own = without(
      { tags: {} },
      { id: term.get('id').read(text), tags: term.get('tags').readMap(text) },
    );
    if (name === undefined) return Object.keys(own).length > 0 ? [own] : [];
    const ids = known.filter((each) => each.name === name).map(({ id }) => id);
    if (ids.length > 0) term.get('name').note('becomes the id that the status shows for it');
    else term.task(`dropped, as nothing is selected by name; add the id of ${name} to the template`);
    return ids.map((id) => ({ ...own, id }));
  });
}
