// Joins Karpenter's pools to their classes, and gives every manifest a name of its own.
import { z } from 'zod';
import { objectName } from '../../crds/fields.js';
import {
  apiVersion,
  ClusterPolicy,
  karpenterPoolLabels,
  NodePool,
  NodeTemplate,
  policyName,
} from '../../crds/index.js';
import { copiesOf } from './copies.js';
import { Field, text, type Fields, type Ledger } from './field.js';
import { erasOf, isOverlay, isPool, type Era } from './kinds.js';
import { mergeKubelets } from './kubelet.js';
import { readMetadata } from './metadata.js';
import { pricesOf } from './overlays.js';
import { poolDefaults, readPool, type Pool } from './pool.js';
import { without } from './short.js';
import { readTemplate, templateDefaults, type Template } from './template.js';

export interface Input {
  readonly object: Fields;
  /** Where two classes share a name, a pool takes the one from its own file. */
  readonly file: string;
}

export interface Converted {
  readonly manifest: { apiVersion: string; kind: string; metadata: Fields & { name: string }; spec: Fields };
  /** The object that it was made from. */
  readonly from: Fields;
}

export interface Conversion extends Ledger {
  /** Templates, then pools, then the policy. They mean nothing if there are faults. */
  readonly manifests: Converted[];
}

interface Source extends Input {
  readonly root: Field;
  readonly era: Era;
  readonly name: string;
  readonly metadata: Fields;
}

interface PoolSource extends Source, Pool {}

/** What pools launch from: a class, an inline provider, or a class that the input lacks. */
interface Base {
  readonly source: Source;
  readonly name: string;
  readonly metadata?: Fields;
  readonly users: PoolSource[];
  read(): Template | undefined;
}

function open(input: Input, ledger: Ledger): Source[] {
  const root = new Field(ledger, input.object);
  const eras = erasOf(input.object);
  for (const key of ['kind', 'status']) root.get(key).ignore();
  const era = eras[root.get('apiVersion').require(z.enum(Object.keys(eras))) ?? ''];
  const name = root.get('metadata', 'name').require(objectName);
  if (root.get('spec').isEmpty) root.get('spec').require(z.object({}));
  return era && name ? [{ ...input, root, era, name, metadata: readMetadata(root.get('metadata')) }] : [];
}

/** Hands out names. The first to ask for a name of `wanted` gets it, and no made-up name takes one of those. */
function namer(wanted: readonly string[], longest: number): (name: string, isMadeUp?: boolean) => string {
  const taken = new Set<string>();
  return (name, isMadeUp = false) => {
    let free = name;
    for (let count = 2; taken.has(free) || ((isMadeUp || free !== name) && wanted.includes(free)); count++)
      free = `${name.slice(0, longest - `-${count}`.length).replace(/\.$/, '')}-${count}`;
    taken.add(free);
    return free;
  };
}

function basesOf(classes: readonly Source[], pools: readonly PoolSource[]): Base[] {
  const bases = classes.map((source): Base => {
    const { root, era, name, metadata } = source;
    const read = () => readTemplate(root.get('spec'), era);
    return { source, name, metadata, users: [], read };
  });
  const given = [...bases];
  const missing = new Map<string, Base>();
  for (const pool of pools) {
    const { field, kind, name = pool.name } = pool.machine;
    if (kind === undefined) {
      for (const key of ['apiVersion', 'kind']) field.get(key).read(text);
      const read = () => readTemplate(field, pool.era);
      bases.push({ source: pool, name, users: [pool], read });
      continue;
    }
    const named = given.filter(
      (base) => field.isSet && base.name === name && base.source.object.kind === kind,
    );
    let base = named.find(({ source }) => source.file === pool.file) ?? named[0];
    if (base && named.length > 1)
      field.note(`several classes have this name; the first in ${base.source.file} is used`);
    if (!base) {
      const cause = field.isSet ? `${kind} ${name} is not in the input` : 'missing';
      field.task(
        `${cause}; import the class along with the pool, or fill in the template's spec.aws and spec.image`,
      );
      base = missing.get(`${kind} ${name}`);
      base ??= { source: pool, name, users: [], read: () => ({ spec: {}, followsImage: false }) };
      missing.set(`${kind} ${name}`, base);
    }
    base.users.push(pool);
  }
  return [...bases, ...missing.values()];
}

type Launch = { readonly name: string; readonly followsImage: boolean };

/** One template for each base and each set of kubelet settings and tenancy among its pools. */
function templatesOf(bases: readonly Base[]): { templates: Converted[]; launches: Map<PoolSource, Launch> } {
  const nameFor = namer(
    bases.map(({ name }) => name),
    253,
  );
  const templates: Converted[] = [];
  const launches = new Map<PoolSource, Launch>();
  for (const base of bases) {
    const { source, users } = base;
    const template = base.read();
    if (!template) continue;
    const names = new Map<string, string>();
    for (const pool of users.length > 0 ? users : [undefined]) {
      const hasOwn = pool !== undefined && !pool.kubeletField.isEmpty;
      const stated = hasOwn ? pool.kubelet : (template.spec.kubelet as Fields | undefined);
      const kubelet = { ...mergeKubelets(template.kubeletInUserData, stated) };
      if (kubelet.podsPerCore && (template.spec.image as Fields | undefined)?.family === 'bottlerocket') {
        const field = hasOwn ? pool.kubeletField : source.root.get('spec', 'kubelet');
        field.get('podsPerCore').note('dropped, as Karpenter ignores it on Bottlerocket');
        delete kubelet.podsPerCore;
      }
      const { aws } = template.spec;
      const own = { kubelet, aws: aws && pool?.isDedicated ? { ...aws, tenancy: 'dedicated' } : aws };
      if (hasOwn && Object.keys(template.spec.kubelet ?? {}).length > 0)
        pool.kubeletField.note(`takes the place of the kubelet settings of ${base.name}`);
      const settings = JSON.stringify(own);
      let name = names.get(settings);
      if (name === undefined) {
        if (pool && names.size > 0) {
          name = nameFor(`${base.name}-${pool.name}`, true);
          (hasOwn ? pool.kubeletField : pool.root).note(
            `differs from another pool of ${base.name}, so this pool gets the template ${name}`,
          );
        } else {
          name = nameFor(base.name);
          if (name !== base.name)
            source.root
              .get('metadata', 'name')
              .note(`its template is named ${name}, as ${base.name} is taken`);
        }
        names.set(settings, name);
        const spec = without(templateDefaults, { ...template.spec, ...own });
        const metadata = { name, ...base.metadata };
        templates.push({
          from: source.object,
          manifest: { apiVersion, kind: NodeTemplate.kind, metadata, spec },
        });
      }
      if (pool) launches.set(pool, { name, followsImage: template.followsImage });
    }
  }
  return { templates, launches };
}

/** Takes objects for which `isConvertible` holds. With `replace`, each pool takes over its namesake's nodes. */
export function convert(inputs: readonly Input[], { replace = false } = {}): Conversion {
  const ledger: Ledger = { notes: [], faults: [] };
  const sources = inputs.flatMap((input) => open(input, ledger));
  const classes = sources.filter(({ object }) => !isPool(object) && !isOverlay(object));
  const pools = sources
    .filter(({ object }) => isPool(object))
    .map((source): PoolSource => ({ ...source, ...readPool(source.root.get('spec'), source.era) }));
  const { templates, launches } = templatesOf(basesOf(classes, pools));

  const nameFor = namer(
    pools.map(({ name }) => name),
    63,
  );
  const converted = pools.flatMap((pool): Converted[] => {
    const launch = launches.get(pool);
    if (!launch) {
      pool.root.task('left out, as its nodes run Windows');
      return [];
    }
    return copiesOf(pool).map((copy) => {
      const [value] = Object.values(copy.labels);
      const suffix =
        value === undefined
          ? ''
          : `-${value
              .toLowerCase()
              .replace(/[^a-z0-9]+/g, '-')
              .slice(0, 20)}`.replace(/-+$/, '');
      const wanted = pool.name.slice(0, suffix ? 63 - suffix.length : Infinity).replace(/\.$/, '') + suffix;
      const name = nameFor(wanted, value !== undefined);
      if (name !== wanted) pool.root.get('metadata', 'name').note(`becomes ${name}, as ${wanted} is taken`);
      const label = karpenterPoolLabels[pool.era === 'alpha' ? 1 : 0];
      const spec = {
        templateRef: { name: launch.name },
        ...(replace && { replaces: { matchLabels: { [label]: pool.name, ...copy.labels } } }),
        ...without(poolDefaults, { ...copy.spec, rollout: { followImage: launch.followsImage } }),
      };
      const metadata = { name, ...pool.metadata };
      return { from: pool.object, manifest: { apiVersion, kind: NodePool.kind, metadata, spec } };
    });
  });

  const overlays = sources.filter(({ object }) => isOverlay(object));
  const prices = pricesOf(overlays);
  if (overlays[0] && prices.length > 0) {
    const manifest = {
      apiVersion,
      kind: ClusterPolicy.kind,
      metadata: { name: policyName },
      spec: { prices },
    };
    converted.push({ from: overlays[0].object, manifest });
  }

  for (const { root } of sources) for (const field of root.unread()) field.drop('it has no counterpart');
  return { ...ledger, manifests: [...templates, ...converted] };
}
