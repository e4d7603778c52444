// Reading the raw files of a kustomization or a chart would give other objects than its tool does.
import { basename, dirname, isAbsolute, join, posix, relative } from 'node:path';
import { quote, type Problem } from './problem.js';
import type { Finding } from './skipped.js';
import { isFields } from './values.js';

export const isChart = (file: string): boolean => basename(file) === 'Chart.yaml';
export const isKustomization = (file: string): boolean => /^kustomization(\.ya?ml)?$/i.test(basename(file));

const isRemote = (resource: string): boolean => /:|^github\.com/.test(resource);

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
    resources.every((path) => !isAbsolute(path) && !isRemote(path) && isWithin('.', path)) &&
    own.every((path) => resources.some((resource) => isWithin(join(folder, resource), path)));
  if (onlyLists) return undefined;
  return {
    file,
    cause: 'this kustomization does more than list the files beside it, so it must be rendered first',
    fix: `pass or commit the output of: kubectl kustomize ${folder}`,
  };
}

/**
 * What a kustomization lists that was not read. `name` is its own, and `isRead` says whether a file was read at or
 * under a name. A missing resource fails kustomize's build, so its file was not removed on purpose.
 */
export function unreadResources(
  name: string,
  value: unknown,
  isRead: (name: string) => boolean,
): (Finding & { name: string })[] {
  if (!isFields(value)) return [];
  const folder = posix.dirname(name);
  const listed = [value.resources, value.bases, value.components].flat();
  return listed.flatMap((resource) => {
    if (typeof resource !== 'string') return [];
    const path = posix.join(folder, resource, '.');
    const isElsewhere = isAbsolute(resource) || isRemote(resource) || !isWithin('.', path);
    if (!isElsewhere && isRead(path)) return [];
    const what = isElsewhere ? 'lies outside the files that are read' : 'is missing or is not read';
    return {
      name: isElsewhere ? folder : path,
      version: resource,
      // A remote one changes with each release of whatever it names.
      category: !isElsewhere ? 'unreadable' : isRemote(resource) ? 'foreign' : 'external',
      cause: `this kustomization lists ${quote(resource)}, which ${what}`,
      fix: isElsewhere ? 'commit its rendered output' : 'restore that, or take it off the list',
    };
  });
}
