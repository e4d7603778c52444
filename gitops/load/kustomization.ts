// What a kustomization would have kustomize read or run. Pure.
import { parseDocuments, type Document } from './documents.js';
import { InputError, type Place } from './problem.js';
import { isFields, type Path } from './values.js';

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
function inlineObjects(text: string): Document[] | undefined {
  if (/^https?:/i.test(text)) return undefined;
  try {
    const documents = parseDocuments('', text).filter(({ value }) => value !== null);
    return documents.length > 0 && documents.every(({ value }) => isFields(value)) ? documents : undefined;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return undefined;
  }
}

function named(document: Document, role: Reference['role'], fields: readonly string[]): Reference[] {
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
export function pluginReferences(document: Document): Reference[] {
  const { value } = document;
  if (value === null) return [];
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

export function referencesOf(kustomization: Document): Reference[] {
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
