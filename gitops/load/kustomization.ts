// What a kustomization would have kustomize read or run. Pure.
import { parseDocuments, type Document } from './documents.js';
import { parseValues } from './objects.js';
import { InputError, type Place } from './problem.js';
import { isFields, type Path } from './values.js';

type Part = Pick<Document, 'value' | 'placeOf'>;

export interface Reference {
  /**
   * - `resource`: objects, in a file or in a folder with a kustomization.
   * - `plugin`: a file that configures generators or transformers.
   * - `file`: any other file.
   * - `program`: Helm, or a plugin that is not built in. `text` then says which.
   */
  role: 'resource' | 'plugin' | 'file' | 'program';
  /** A path from the kustomization's folder, or an address. */
  text: string;
  place: Required<Place>;
}

export const kustomizationNames = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

/** kustomize takes a quoted text whose later lines are not indented, as only our fast parser does. That one knows no lines. */
export function parseAsKustomize(file: string, text: string): Part[] {
  try {
    return parseDocuments(file, text);
  } catch (error) {
    if (!(error instanceof InputError) || !error.message.includes('Missing closing')) throw error;
    return parseValues(file, text).map((value) => ({ value, placeOf: () => ({ file, line: 1, column: 1 }) }));
  }
}

/** Go matches the names of fields in any case, and takes "ſ" for an "s". */
const folded = (name: string): string => name.toUpperCase().toLowerCase();

/** Each value at a dotted path, through any lists. */
function valuesAt(
  value: unknown,
  steps: readonly string[],
  path: Path = [],
): { value: unknown; path: Path }[] {
  if (Array.isArray(value)) return value.flatMap((item, index) => valuesAt(item, steps, [...path, index]));
  const [step, ...rest] = steps;
  if (step === undefined) return value === null ? [] : [{ value, path }];
  return Object.entries(isFields(value) ? value : {}).flatMap(([name, child]) =>
    folded(name) === folded(step) ? valuesAt(child, rest, [...path, name]) : [],
  );
}

/** The objects that a text holds in place of a path. kustomize fetches a text that starts as a URL, whatever follows. */
function inlineObjects(text: string): Part[] | undefined {
  if (/^https?:/i.test(text)) return undefined;
  try {
    const documents = parseAsKustomize('', text).filter(({ value }) => value !== null);
    return documents.length > 0 && documents.every(({ value }) => isFields(value)) ? documents : undefined;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return undefined;
  }
}

function named(document: Part, role: Reference['role'], fields: readonly string[]): Reference[] {
  return fields.flatMap((field) =>
    valuesAt(document.value, field.split('.')).flatMap(({ value, path }) => {
      if (typeof value !== 'string' || value === '') return [];
      // A generator's file may be given as KEY=PATH.
      const text = field.endsWith('files') ? value.replace(/^[^=]*=/, '') : value;
      return { role, text, place: document.placeOf(path) };
    }),
  );
}

const generatorFields = ['files', 'envs', 'env'];
const isPath = ({ text }: Reference): boolean => !inlineObjects(text);

/** The references of one generator's or transformer's configuration. */
export function pluginReferences(document: Part): Reference[] {
  const { value } = document;
  if (value === null) return [];
  if (isFields(value) && value.kind === 'List' && Array.isArray(value.items))
    return value.items.flatMap((item: unknown, index) =>
      pluginReferences({ value: item, placeOf: (path) => document.placeOf(['items', index, ...path]) }),
    );
  const kind =
    isFields(value) && value.apiVersion === 'builtin' && typeof value.kind === 'string' ? value.kind : '';
  if (!/^(ConfigMapGenerator|SecretGenerator|\w+Transformer)$/.test(kind))
    return [
      { role: 'program', text: kind.startsWith('Helm') ? 'Helm' : 'a plugin', place: document.placeOf([]) },
    ];
  return [
    ...named(document, 'file', ['path', 'replacements.path', 'targetFilePath', ...generatorFields]),
    ...named(document, 'file', ['paths']).filter(isPath),
  ];
}

export function referencesOf(kustomization: Part): Reference[] {
  const generated = ['configMapGenerator', 'secretGenerator'].flatMap((it) =>
    generatorFields.map((field) => `${it}.${field}`),
  );
  const withPath = ['openapi', 'patches', 'patchesJson6902', 'replacements'].map((it) => `${it}.path`);
  const charts = ['helmCharts', 'helmChartInflationGenerator'].flatMap((it) =>
    valuesAt(kustomization.value, [it]),
  );
  return [
    ...named(kustomization, 'resource', ['resources', 'bases', 'components']),
    ...named(kustomization, 'file', ['crds', 'configurations', ...withPath, ...generated]),
    ...named(kustomization, 'file', ['patchesStrategicMerge']).filter(isPath),
    ...named(kustomization, 'plugin', ['generators', 'transformers', 'validators']).flatMap(
      (it) =>
        inlineObjects(it.text)
          ?.flatMap(pluginReferences)
          .map((inner) => ({ ...inner, place: it.place })) ?? it,
    ),
    ...charts.map(({ path }): Reference => ({
      role: 'program',
      text: 'Helm',
      place: kustomization.placeOf(path.slice(0, 1)),
    })),
  ];
}
