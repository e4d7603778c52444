import { z } from 'zod';
import { parseAsKustomize } from '../../../../gitops/load/kustomization.js';
import { readInput } from '../../../../gitops/load/files.js';
import {
  InputError,
  kindsOf,
  limits,
  refuseOtherKinds,
  type Problem,
} from '../../../../gitops/load/index.js';
import { pathText } from '../../../../gitops/load/issues.js';
import { decode } from '../../../../gitops/load/text.js';
import { eachObject, isFields } from '../../../../gitops/load/values.js';
import { sourceName } from '../../read/paths.js';
import { crdSchema, moduleOf } from './typescript.js';

export async function types(path: string): Promise<void> {
  const crds = new Map<string, z.output<typeof crdSchema>>();
  const others: unknown[] = [];
  const problems: Problem[] = [];
  for (const file of (await readInput(path, limits.folderBytes)).files)
    for (const document of parseAsKustomize(file.path, decode(file.path, file.bytes)))
      eachObject(document.value, (value, root) => {
        if (!isFields(value) || value.kind !== 'CustomResourceDefinition') return void others.push(value);
        const { data, error } = crdSchema.safeParse(value);
        if (data) crds.set(`${data.spec.names.plural}.${data.spec.group}`, data);
        for (const issue of error?.issues.slice(0, 1) ?? [])
          problems.push({
            ...document.placeOf([...root, ...issue.path]),
            cause: `${pathText(issue.path)} is not as in a CRD of apiextensions.k8s.io/v1 (${issue.message})`,
            fix: 'correct it, or export the CRD from a cluster',
          });
      });
  if (problems.length > 0) throw new InputError(problems);
  if (crds.size === 0)
    refuseOtherKinds(
      sourceName(path),
      'no CustomResourceDefinition',
      kindsOf(others),
      'give the CRDs of those kinds',
    );
  process.stdout.write(moduleOf([...crds.values()]));
}
