// Reading the raw files of a kustomization or a chart would give other objects than its tool does.
import { basename, dirname, isAbsolute, join, posix, relative, resolve } from 'node:path';
import { quote, type Problem } from './problem.js';
import type { Finding } from './skipped.js';
import { isFields } from './values.js';

export const isChart = (file: string): boolean => basename(file) === 'Chart.yaml';
export const isKustomization = (file: string): boolean => /^kustomization(\.ya?ml)?$/i.test(basename(file));

export const isRemote = (resource: string): boolean => /:|^github\.com/.test(resource);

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

const listedIn = (value: unknown): string[] =>
  isFields(value)
    ? [value.resources, value.bases, value.components].flat().filter((it) => typeof it === 'string')
    : [];

/**
 * A kustomization that only lists all of our files changes nothing, and one that neither holds nor reaches any of them is
 * another tool's. `kustomizations` are the values of those files, by path. `ours` are the files that hold our objects.
 */
export function kustomizationProblems(
  kustomizations: ReadonlyMap<string, unknown>,
  ours: readonly string[],
): Problem[] {
  const byFolder = new Map([...kustomizations].map(([file, value]) => [resolve(dirname(file)), value]));
  const reachedFrom = (start: string): string[] => {
    const paths = new Set([resolve(start)]);
    for (const path of paths)
      for (const resource of listedIn(byFolder.get(path))) paths.add(resolve(path, resource));
    const ends = [...paths].filter((path) => !byFolder.has(path));
    return ours.filter((file) => ends.some((path) => isWithin(path, file)));
  };
  return [...kustomizations].flatMap(([file, value]): Problem[] => {
    const folder = dirname(file);
    const own = ours.filter((path) => isWithin(folder, path));
    const reached = reachedFrom(folder);
    if (!isFields(value) || (own.length + reached.length === 0 && ours.length > 0)) return [];
    const harmless = ['apiVersion', 'kind', 'metadata', 'namespace', 'resources'];
    const resources = listedIn(value);
    const isBeside = (path: string): boolean => !isAbsolute(path) && !isRemote(path) && isWithin('.', path);
    const listsAll =
      own.length > 0 || ours.length === 0
        ? resources.every(isBeside) &&
          own.every((path) => resources.some((resource) => isWithin(join(folder, resource), path)))
        : reached.length === ours.length;
    if (listsAll && Object.keys(value).every((key) => harmless.includes(key) || value[key] === null))
      return [];
    return [
      {
        file,
        cause: 'this kustomization does more than list the files beside it, so it must be rendered first',
        fix: `run poolwright plan -k ${folder} or poolwright validate -k ${folder}; in a GitSource, set spec.kustomize; elsewhere, pass or commit the output of: kubectl kustomize ${folder}`,
      },
    ];
  });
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
  const folder = posix.dirname(name);
  return listedIn(value).flatMap((resource) => {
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
