// An input that has none of the wanted objects. If it has others, the path is probably right, and the hint must say more.
import { refuse } from './problem.js';
import { isFields } from './values.js';

/** As `GROUP/VERSION KIND`, each once. */
export const kindsOf = (values: readonly unknown[]): string[] => [
  ...new Set(
    values.flatMap((it) =>
      isFields(it) && typeof it.kind === 'string' && typeof it.apiVersion === 'string'
        ? `${it.apiVersion} ${it.kind}`
        : [],
    ),
  ),
];

const mostNamed = 3;

/** `fix` is the next step for an input that holds objects of the kinds that were `found`. */
export function refuseOtherKinds(file: string, wanted: string, found: readonly string[], fix: string): never {
  if (found.length === 0) refuse({ file }, `holds ${wanted}`, 'check the path');
  const rest = found.length > mostNamed ? ` and ${found.length - mostNamed} more kinds` : '';
  refuse({ file }, `holds ${wanted}, only ${found.slice(0, mostNamed).join(', ')}${rest}`, fix);
}
