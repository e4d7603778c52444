import { mostYamlLevels } from '../../crds/yaml-depth.js';
import { refuse, type Place } from './problem.js';

const MiB = 1024 * 1024;

/** The limits that docs/input.md states. */
export const limits = {
  /** One file that holds templates or pools. */
  manifestBytes: 8 * MiB,
  /** All YAML and JSON files of a folder or a commit. */
  folderBytes: 128 * MiB,
  folderFiles: 20_000,
  /** All files and folders under a path of a commit. A few small trees can stand for any number. */
  treeEntries: 1_000_000,
  /** Just under the longest string that Node.js can hold. */
  jsonDumpBytes: 500 * MiB,
  yamlDumpBytes: 200 * MiB,
  depth: mostYamlLevels,
  /** Values that aliases may add to one file. */
  aliasValues: 1_000_000,
  /** Pods that the workloads of `plan --add` may come to. */
  addedPods: 200_000,
} as const;

export function refuseSize(file: string, limit: number, fix: string): never {
  refuse({ file }, `larger than the limit of ${limit / MiB} MiB`, fix);
}

export function refuseDepth(place: Place): never {
  refuse(place, `nested deeper than the limit of ${limits.depth} levels`, 'flatten it');
}

export function refuseAliases(place: Place): never {
  refuse(
    place,
    `aliases expand to more than the limit of ${limits.aliasValues} values`,
    'use fewer aliases inside anchors',
  );
}

/** Checks the number and the sizes of a folder's files, before any is read. */
export function checkFolderSize(folder: string, sizes: readonly number[]): void {
  const fix = 'name a folder that holds only the pools';
  if (sizes.length > limits.folderFiles) {
    refuse({ file: folder }, `more than the limit of ${limits.folderFiles} YAML and JSON files`, fix);
  }
  if (sizes.reduce((sum, size) => sum + size, 0) > limits.folderBytes) {
    refuseSize(folder, limits.folderBytes, fix);
  }
}
