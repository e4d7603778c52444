// Converted manifests go through the checks of `validate`, so that it refuses nothing which no note names.
import { InputError, parseManifests } from '../../../gitops/load/index.js';
import { valueAt } from '../../../gitops/load/issues.js';
import { isFields } from '../../../gitops/load/values.js';
import type { Converted, Note } from '../../karpenter/index.js';
import { awsProblems } from '../input/aws-templates.js';
import { requirementProblems } from '../input/requirements.js';

/** Stand-ins for what a note already asks for, so that the checks get past it. */
function filledIn({ manifest }: Converted): Converted['manifest'] {
  const { aws, image } = manifest.spec;
  const some = [{ id: 'some' }];
  const spec = {
    ...manifest.spec,
    ...(isFields(aws) && { aws: { instanceProfile: 'some', subnets: some, securityGroups: some, ...aws } }),
    ...(isFields(image) &&
      isFields(image.ids) && { image: { ...image, ids: { amd64: 'some', ...image.ids } } }),
  };
  return { ...manifest, spec };
}

/** What `validate` would say against one manifest. A template is checked along with its pools. */
export function refusals(subject: Converted, all: readonly Converted[]): Note[] {
  const { kind, metadata } = subject.manifest;
  const users = all.filter(
    ({ manifest }) =>
      kind === 'NodeTemplate' && valueAt(manifest.spec, ['templateRef', 'name']) === metadata.name,
  );
  const files = [subject, ...users].map((each, index) => ({
    path: `${index}.json`,
    bytes: Buffer.from(JSON.stringify(filledIn(each))),
  }));
  try {
    parseManifests(files, {
      hasTemplate: () => true,
      check: (manifests) => [...requirementProblems(manifests, undefined), ...awsProblems(manifests)],
    });
    return [];
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return error.problems
      .filter(({ file }) => file === '0.json')
      .map(({ cause, fix }) => ({
        object: subject.from,
        path: [],
        isTask: true,
        text: `in the new ${kind} ${metadata.name}, ${cause}; ${fix}`,
      }));
  }
}
