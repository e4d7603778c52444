import { z } from 'zod';
import { InputError, kindsOf, printable, refuseOtherKinds } from '../../../../gitops/load/index.js';
import { explainIssues, pathText, valueAt } from '../../../../gitops/load/issues.js';
import { formatPlace } from '../../../../gitops/load/problem.js';
import type { Provider } from '../../../cloud/provider.js';
import { convert, isConvertible, type Note } from '../../../karpenter/index.js';
import { count } from '../../../report/words.js';
import { checkStandardInput, sourceName } from '../../read/paths.js';
import { loadTemplateChecks } from '../../template-checks.js';
import { readAll, type Found } from './read-objects.js';
import { refusals } from './refusals.js';
import { toYaml } from './yaml.js';

export interface ImportOptions {
  readonly replace?: boolean;
}

export async function importKarpenter(
  paths: string[],
  options: ImportOptions,
  providers: readonly Provider[],
): Promise<void> {
  checkStandardInput(...paths);
  const found = await readAll(paths);
  const inputs = found.filter(({ object }) => isConvertible(object));
  if (inputs.length === 0)
    refuseOtherKinds(
      paths.map(sourceName).join(', '),
      "none of Karpenter's NodePool, EC2NodeClass, NodeOverlay, Provisioner or AWSNodeTemplate",
      kindsOf(found.map(({ object }) => object)),
      'no other kind is converted, so give the files that hold those',
    );
  const { manifests, notes, faults } = convert(inputs, options);
  const problems = inputs.flatMap((input) => {
    const issues = faults.filter(({ object }) => object === input.object).map(({ issue }) => issue);
    const findings = explainIssues(issues, z.unknown(), input.object, (path) => input.spellingOf(path));
    return findings.map(({ path, cause, fix }) => ({ ...input.placeOf(path), cause, fix }));
  });
  if (problems.length > 0) throw new InputError(problems);

  const checks = await loadTemplateChecks(providers);
  const all = [...notes, ...manifests.flatMap((each) => refusals(each, manifests, checks))];
  const lines = found.flatMap((each) => linesOf(each, all));
  process.stderr.write(lines.map((line) => `${printable(line)}\n`).join(''));
  if (manifests.length === 0) throw new Error('Nothing could be converted');
  process.stdout.write(manifests.map(({ manifest }) => toYaml(manifest)).join('---\n'));
  const tasks = all.filter(({ isTask }) => isTask).length;
  const made = (kind: string): number => manifests.filter(({ manifest }) => manifest.kind === kind).length;
  process.stderr.write(
    `Converted: ${count(made('NodeTemplate'), 'template')}, ${count(made('NodePool'), 'pool')}${made('ClusterPolicy') > 0 ? ', the cluster policy' : ''}.` +
      `${tasks > 0 ? ` ${count(tasks, 'thing')} to do before you apply them.` : ''}\n`,
  );
}

function linesOf(found: Found, notes: readonly Note[]): string[] {
  const words = [found.object.kind, valueAt(found.object, ['metadata', 'name'])];
  const title = words.filter((word) => typeof word === 'string').join(' ') || 'a document with no kind';
  if (!isConvertible(found.object))
    return [
      `${formatPlace(found.placeOf([]))}: ${title}: skipped, as it is no pool, class or overlay of Karpenter's`,
    ];
  return notes
    .filter(({ object }) => object === found.object)
    .map((note) => ({ ...note, place: found.placeOf(note.path) }))
    .sort((a, b) => a.place.line - b.place.line || a.place.column - b.place.column)
    .map(({ place, path, text, isTask }) =>
      [formatPlace(place), isTask ? 'to do' : '', title, pathText(path), text].filter(Boolean).join(': '),
    );
}
