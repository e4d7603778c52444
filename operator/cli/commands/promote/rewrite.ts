// Sets fields of templates in the files that hold them. No file is replaced until all have been made and read back.
import { chmod, readFile, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import { withField } from '../../../../gitops/edit.js';
import { InputError, parseManifests, type Manifests } from '../../../../gitops/load/index.js';
import { refuse } from '../../../../gitops/load/problem.js';
import { editable } from '../../../../gitops/load/text.js';
import { isFields } from '../../../../gitops/load/values.js';
import { groupBy } from '../../../snapshot/collections.js';

type Template = Manifests['templates'][number];

export interface Rewrite {
  readonly template: Template;
  readonly fields: readonly { readonly path: readonly string[]; readonly value: string }[];
}

function withValue(object: unknown, [key, ...rest]: readonly string[], value: string): unknown {
  if (key === undefined) return value;
  const old = isFields(object) ? object : {};
  return { ...old, [key]: withValue(old[key], rest, value) };
}

/** The file's objects, as they are or as they are to be. Nothing, if it cannot be read. */
function objectsIn(
  path: string,
  bytes: Uint8Array,
  rewrites: readonly Rewrite[] = [],
): unknown[] | undefined {
  try {
    const { templates, pools, policies, sources } = parseManifests([{ path, bytes }], {
      hasTemplate: () => true,
    });
    const rewritten = templates.map(({ object }) =>
      rewrites
        .flatMap(({ template, fields }) =>
          template.object.metadata.name === object.metadata.name ? fields : [],
        )
        .reduce<unknown>((last, field) => withValue(last, field.path, field.value), object),
    );
    return [...rewritten, ...[...pools, ...policies, ...sources].map(({ object }) => object)];
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

function rewritten(file: string, bytes: Buffer, rewrites: readonly Rewrite[]): Buffer {
  const { text: old, encode } = editable(bytes);
  let text = old;
  for (const { template, fields } of rewrites) {
    const { kind, metadata } = template.object;
    for (const { path, value } of fields)
      text = withField(text, { kind, name: metadata.name }, path, value) ?? text;
  }
  if (isDeepStrictEqual(objectsIn(file, encode(text)), objectsIn(file, bytes, rewrites))) return encode(text);
  const [{ template, fields }] = rewrites as [Rewrite];
  refuse(
    template.placeOf(fields[0]?.path ?? []),
    'the image cannot be changed here and nowhere else, as when it comes from an anchor or a merge, or spans lines',
    `give the template its own image on plain lines, or write by hand ${fields.map(({ path, value }) => `${path.join('.')}: ${value}`).join(', ')}`,
  );
}

export async function rewrite(rewrites: readonly Rewrite[]): Promise<void> {
  const due = rewrites.filter(({ fields }) => fields.length > 0);
  const drafts: { draft: string; target: string }[] = [];
  try {
    for (const [file, own] of groupBy(due, ({ template }) => template.file)) {
      const target = await realpath(file);
      const bytes = rewritten(file, await readFile(target), own);
      const draft = `${target}.${process.pid}.tmp`;
      drafts.push({ draft, target });
      await writeFile(draft, bytes, { mode: 0o600 }).catch((error: unknown) =>
        refuse(
          { file },
          `cannot be written (${(error as NodeJS.ErrnoException).code ?? ''})`,
          'make its folder writable',
        ),
      );
      await chmod(draft, (await stat(target)).mode);
    }
    for (const { draft, target } of drafts) await rename(draft, target);
  } finally {
    for (const { draft } of drafts) await rm(draft, { force: true });
  }
}
