import { readObjects } from '../../../gitops/load/index.js';
import { requireWorkloads, withoutNulls, type WorkloadFile } from '../../input/index.js';
import { sourceName } from './paths.js';

/** The files of `--add`. */
export async function readWorkloads(paths: readonly string[]): Promise<WorkloadFile[]> {
  const files: WorkloadFile[] = [];
  for (const path of paths)
    files.push({ file: sourceName(path), objects: withoutNulls(await readObjects(path)) });
  requireWorkloads(files);
  return files;
}
