import { stringify } from 'yaml';

/** A CustomResourceDefinition as one YAML document, spelled so that kubectl's YAML 1.1 reads it the same. */
export function crdYaml(resource: { crd(): object }): string {
  return `---\n${stringify(resource.crd(), { compat: 'yaml-1.1', aliasDuplicateObjects: false, lineWidth: 0 })}`;
}
