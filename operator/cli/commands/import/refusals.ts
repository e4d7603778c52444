// Converted manifests go through the checks of `validate`, so that it refuses nothing which no note names.
import { InputError, parseManifests } from '../../../../gitops/load/index.js';
import { valueAt } from '../../../../gitops/load/issues.js';
import type { TemplateCheck } from '../../../cloud/provider.js';
import { requirementProblems, templateProblems } from '../../../input/index.js';
import { type Converted, type Note, withStandIns } from '../../../karpenter/index.js';

/** What `validate` would say against one manifest. A template is checked along with its pools. */
export function refusals(
  subject: Converted,
  all: readonly Converted[],
  checks: readonly TemplateCheck[],
): Note[] {
  const { kind, metadata } = subject.manifest;
  const users = all.filter(
    ({ manifest }) =>
      kind === 'NodeTemplate' && valueAt(manifest.spec, ['templateRef', 'name']) === metadata.name,
  );
  const files = [subject, ...users].map((each, index) => ({
    path: `${index}.json`,
    bytes: Buffer.from(JSON.stringify(withStandIns(each))),
  }));
  try {
    parseManifests(files, {
      hasTemplate: () => true,
      check: (manifests) => [
        ...requirementProblems(manifests, undefined),
        ...templateProblems(manifests, checks),
      ],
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
