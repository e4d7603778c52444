// The package's entries, and the declaration files that a user's compiler reaches from them.
import { readFileSync } from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';

export const root = fileURLToPath(new URL('..', import.meta.url));

const manifest = JSON.parse(readFileSync(path.join(root, 'package.json'), 'utf8'));

/** The path of each entry's declaration file, by the name that users import. */
export const entries = Object.fromEntries(
  Object.entries(manifest.exports).flatMap(([subpath, { types }]) =>
    types ? [[path.posix.join(manifest.name, subpath), path.join(root, types)]] : [],
  ),
);

/** The text, by path, of these declaration files and of all of ours that they import, however indirectly. */
export function reachedDeclarations(files, read) {
  const texts = new Map();
  const visit = (file) => {
    if (texts.has(file)) return;
    texts.set(file, read(file));
    for (const { fileName } of ts.preProcessFile(texts.get(file)).importedFiles)
      if (fileName.startsWith('.')) visit(path.resolve(file, '..', fileName.replace(/\.js$/, '.d.ts')));
  };
  files.forEach(visit);
  return texts;
}
