import { delimiter, dirname } from 'node:path';
import type { ProgramName } from './program-sources.js';
import { findPrograms } from './programs.js';

/** Finds or installs these programs for the enclosing `describe`, and puts them on PATH, where git looks. */
export function usePrograms<P extends ProgramName>(...wanted: P[]) {
  const found = {} as Record<P, string>;
  let path: string | undefined;
  before(async function () {
    this.timeout(15 * 60_000); // The first run on a machine installs them.
    path = process.env.PATH;
    Object.assign(found, await findPrograms(wanted));
    process.env.PATH = [path, ...wanted.map((name) => dirname(found[name]))].join(delimiter);
  });
  after(() => void (process.env.PATH = path));
  return found;
}
