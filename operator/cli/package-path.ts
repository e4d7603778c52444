import { fileURLToPath } from 'node:url';

// The built code lies one folder deeper than its source.
const root = new URL(import.meta.url.endsWith('.ts') ? '../../' : '../../../', import.meta.url);

/** A file that ships with the package, wherever that is installed. */
export const packagePath = (path: string): string => fileURLToPath(new URL(path, root));
