import { stringify } from 'yaml';

/** One document for each, spelled so that kubectl's YAML 1.1, where `no` is a boolean, reads them the same. */
export const yamlOf = (objects: readonly object[]): string =>
  objects
    .map((it) => `---\n${stringify(it, { compat: 'yaml-1.1', aliasDuplicateObjects: false, lineWidth: 0 })}`)
    .join('');
