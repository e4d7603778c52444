// Reading the raw files of a kustomization or a chart would give other objects than its tool does.
import { basename, dirname, isAbsolute, join, relative } from 'node:path';
import type { Problem } from './problem.js';
import { isFields } from './values.js';

export const isChart = (file: string): boolean => basename(file) === 'Chart.yaml';
export const isKustomization = (file: string): boolean => /^kustomization(\.ya?ml)?$/i.test(basename(file));

/** Whether `file` is `path` or lies under it. */
export function isWithin(path: string, file: string): boolean {
  return !/^\.\.($|[/\\])/.test(relative(path, file));
}

export function chartProblem(file: string): Problem {
  return {
    file,
    cause: 'this is a Helm chart, which must be rendered first',
    fix: `pass or commit the output of: helm template ${dirname(file)}`,
  };
}

/**
 * A kustomization that only lists the files beside it changes nothing, and one that has none of our
 * objects under it is another tool's. `ours` are the files of the whole input that hold our objects.
 */
export function kustomizationProblem(file: string, value: unknown, ours: string[]): Problem | undefined {
  const folder = dirname(file);
  const own = ours.filter((path) => isWithin(folder, path));
  if (!isFields(value) || (own.length === 0 && ours.length > 0)) return undefined;
  const resources = [value.resources ?? []].flat().map(String);
  const harmless = ['apiVersion', 'kind', 'metadata', 'namespace', 'resources'];
  const onlyLists =
    Object.keys(value).every((key) => harmless.includes(key) || value[key] === null) &&
    resources.every((path) => !isAbsolute(path) && !/:|^github\.com/.test(path) && isWithin('.', path)) &&
    own.every((path) => resources.some((resource) => isWithin(join(folder, resource), path)));
  if (onlyLists) return undefined;
  return {
    file,
    cause: 'this kustomization does more than list the files beside it, so it must be rendered first',
    fix: `pass or commit the output of: kubectl kustomize ${folder}`,
  };
}
