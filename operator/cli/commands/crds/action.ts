import { resources } from '../../../../crds/index.js';
import { crdYaml } from '../../crd-yaml.js';

export function crds(): void {
  process.stdout.write(resources.map(crdYaml).join(''));
}
