// Subnets, security groups and the like. Alpha has one map with comma lists; later versions have a list of terms.
import { text, type Field, type Fields } from './field.js';
import { without } from './short.js';

const idKeys = ['aws-ids', 'aws::ids'];
export const commaList = (list: string): string[] => list.split(',').map((each) => each.trim());
const mostSelectors = 30;

/** `others` are the keys that are no tags, and that the caller reads. */
export function readAlphaSelector(selector: Field, others: readonly string[] = []): Fields[] {
  const entries = Object.entries(selector.readMap(text)).filter(([key]) => !others.includes(key));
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

/** `keys` are those of a term besides its id and its tags. */
export function readTerms(terms: Field, keys: readonly string[] = []): Fields[] {
  return terms.items().flatMap((term) => {
    const texts = ['id', ...keys].map((key): [string, string | undefined] => {
      const value = term.get(key).read(text);
      return [key, value === '' ? undefined : value];
    });
    const own = without({ tags: {} }, { ...Object.fromEntries(texts), tags: term.get('tags').readMap(text) });
    return Object.keys(own).length > 0 ? [own] : [];
  });
}
