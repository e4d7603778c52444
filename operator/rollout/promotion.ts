// What one cluster has proved, as evidence for another. Pure.
import {
  changesAcrossClusters,
  labels,
  NodePool,
  NodeTemplate,
  type TemplateSpec,
} from '../../crds/index.js';
import type { Manifests } from '../../gitops/load/index.js';
import { architecturesWith, isEvidence, wasUndone, type Plan, type PlanWarning } from '../planner/index.js';
import type { Cluster } from '../snapshot/cluster.js';
import type { PoolRecord, Revision } from '../snapshot/pool.js';
import { sameImages } from '../snapshot/revisions.js';

type Images = Revision['images'];

interface Tried {
  readonly pool: PoolRecord;
  readonly revision: Revision;
}

/** The revisions of all pools, the latest to be committed first. */
const triedIn = ({ pools, revisions }: Cluster): Tried[] =>
  [...revisions.values()]
    .sort((a, b) => b.activatedAt - a.activatedAt || b.number - a.number)
    .flatMap((revision) => {
      const pool = pools.get(revision.pool);
      return pool ? { pool, revision } : [];
    });

/** Why the revision speaks against its template: it has failed, or a person has taken it back. */
function faultOf({ pool, revision }: Tried): string | undefined {
  const { verdict } = revision;
  const [architecture] = architecturesWith(verdict, 'Failed');
  const failure = verdict?.result === 'Failed' ? verdict : verdict?.architectures?.[architecture ?? ''];
  if (failure) return `it failed in the pool ${pool.name}, as ${failure.message}`;
  return wasUndone(revision, pool) ? `it was undone in the pool ${pool.name}` : undefined;
}

const isProof = ({ pool, revision }: Tried): boolean => isEvidence(revision, pool);

/** The fields that make the revision another template than this one. `images` are what that resolves to, if known. */
function differences(
  { blueprint, images: theirs }: Revision,
  template: TemplateSpec,
  images: Images = {},
): string[] {
  const fields = changesAcrossClusters(blueprint.template, template).map(({ field }) =>
    field.replace(/^template\./, ''),
  );
  const { ids, version } = template.image;
  // A release is the same image in every region, under another id. So ids count only where no release is named.
  const wanted = ids ?? (version === 'latest' ? images : {});
  const others = Object.keys(wanted).filter(
    (variant) => theirs[variant] !== wanted[variant as keyof typeof wanted],
  );
  return [
    ...fields.filter((field) => !ids || !/^image\.(ids|version)/.test(field)),
    ...(others.length > 0 ? ['the image'] : []),
  ];
}

/** Why the cluster has not proved the template on these architectures. Nothing, if it has. */
function lackOfProof(
  cluster: Cluster,
  {
    name,
    template,
    images,
    architectures,
  }: { name: string; template: TemplateSpec; images?: Images; architectures: readonly string[] },
): string | undefined {
  const all = triedIn(cluster);
  const same = all.filter(({ revision }) => differences(revision, template, images).length === 0);
  const [nearest] = all.filter(({ pool }) => pool.spec.templateRef.name === name);
  if (same.length === 0)
    return nearest
      ? `its own differs in ${differences(nearest.revision, template, images).join(', ')}`
      : 'no pool there has run it';
  const fault = same.map(faultOf).find(Boolean);
  if (fault !== undefined) return fault;
  const proofs = same.filter(isProof).map(({ revision }) => revision.verdict);
  if (proofs.length === 0)
    return `no node of the pool ${same[0]?.pool.name ?? ''} has held healthy pods on it for the soak yet`;
  // A verdict that names no architecture holds for all.
  const missing = architectures.filter(
    (it) => !proofs.some((verdict) => !verdict?.architectures || it in verdict.architectures),
  );
  return missing.length > 0 ? `it is not proved on ${missing.join(' or ')}` : undefined;
}

/** A warning for each template that the plan gives a pool anew, and that the other cluster has not proved. */
export function unprovedTemplates(
  plan: Plan,
  { templates, pools }: Manifests,
  other: { readonly name: string; readonly cluster: Cluster },
): PlanWarning[] {
  const warnings = pools.flatMap(({ object }): PlanWarning[] => {
    const { name } = NodePool.spec.parse(object.spec).templateRef;
    const { changes = [], images } = plan.pools.find((it) => it.name === object.metadata.name) ?? {};
    const edit = plan.edits?.find((it) => it.kind === NodeTemplate.kind && it.name === name);
    const isNew =
      edit?.change === 'Added' && !plan.pools.some((it) => it.name === object.metadata.name && it.changes);
    const isChanged =
      !plan.edits ||
      isNew ||
      edit?.fields.some(({ hashed }) => hashed) ||
      changes.some(({ field }) => !field.startsWith('pool.'));
    if (!isChanged) return [];
    const template = NodeTemplate.spec.parse(
      templates.find((it) => it.object.metadata.name === name)?.object.spec,
    );
    const launches = plan.launch.filter(({ pool }) => pool === object.metadata.name);
    const architectures = [...new Set(launches.flatMap((it) => it.labels[labels.arch] ?? []))].sort();
    const lack = lackOfProof(other.cluster, { name, template, images, architectures });
    const message = `${other.name} has not proved it: ${lack ?? ''}`;
    return lack === undefined ? [] : [{ object: `NodeTemplate ${name}`, reason: 'NotProved', message }];
  });
  return [...new Map(warnings.map((it) => [`${it.object} ${it.message}`, it])).values()];
}

/** The newest proved revision of the template of that name, unless its images have failed or were undone in another pool. */
export function provedRevisionOf(cluster: Cluster, template: string): Revision | undefined {
  const own = triedIn(cluster).filter(({ pool }) => pool.spec.templateRef.name === template);
  const isDoubted = ({ pool, revision }: Tried): boolean =>
    own.some(
      (it) =>
        it.pool !== pool &&
        faultOf(it) !== undefined &&
        differences(it.revision, revision.blueprint.template).length === 0 &&
        sameImages(it.revision.images, revision.images),
    );
  return own.find((it) => isProof(it) && !isDoubted(it))?.revision;
}

/** The fields under `image` that pin the template to the revision's images, and that it does not have yet. */
export function pinsOf(
  { image }: TemplateSpec,
  { blueprint, images }: Revision,
): { path: string[]; before?: string; after: string }[] {
  const { version, ids, kubernetesVersion } = blueprint.template.image;
  const isRelease = version !== 'latest' && !ids && !image.ids;
  const own: Readonly<Record<string, string | undefined>> = image.ids ?? {};
  return [
    ...(kubernetesVersion === undefined
      ? []
      : [{ path: ['kubernetesVersion'], before: image.kubernetesVersion, after: kubernetesVersion }]),
    ...(isRelease
      ? [{ path: ['version'], before: image.version, after: version }]
      : Object.entries(images).map(([variant, after]) => ({
          path: ['ids', variant],
          before: own[variant],
          after,
        }))),
  ].filter(({ before, after }) => before !== after);
}
