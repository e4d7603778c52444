import { yamlOf } from '../sdk/deploy/yaml.js';

export const crdYaml = (resource: { crd(): object }): string => yamlOf([resource.crd()]);
