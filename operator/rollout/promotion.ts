// What one cluster has proved, as evidence for another. Pure.
import {
  changesAcrossClusters,
  labels,
  NodeTemplate,
  type FieldChange,
  type TemplateSpec,
} from '../../crds/index.js';
import type { Manifests } from '../../gitops/load/index.js';
import {
  architecturesWith,
  isEvidence,
  wasUndone,
  type Plan,
  type PlannedPool,
  type PlanWarning,
} from '../planner/index.js';
import type { Cluster } from '../snapshot/cluster.js';
import { groupBy } from '../snapshot/collections.js';
import type { PoolRecord, Revision } from '../snapshot/pool.js';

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
  const wanted = ids ?? (version === 'latest' || template.image.selector ? images : {});
  // MachineDeployments and their templates are each cluster's own. Only the version of Kubernetes, which leads, compares.
  const versionOf = (image = ''): string | undefined => image.split('@')[0];
  const others = Object.entries<string | undefined>(wanted).filter(([variant, image]) =>
    template.clusterApi
      ? !Object.values(theirs).some((it) => versionOf(it) === versionOf(image))
      : theirs[variant] !== image,
  );
  return [
    ...fields.filter((field) => !ids || !/^image\.(ids|version|selector)/.test(field)),
    ...(others.length > 0 ? ['the image'] : []),
  ];
}

/** What the revisions say of their template. Each pool has a say, by the latest that was proved, failed or was undone. */
function standingOf(alike: readonly Tried[]): { fault?: string; proofs: Revision[] } {
  const concluded = alike.filter((it) => isProof(it) || faultOf(it) !== undefined);
  const latest = [...groupBy(concluded, ({ pool }) => pool).values()].flatMap((all) => all.slice(0, 1));
  return {
    fault: latest.map(faultOf).find(Boolean),
    proofs: latest.filter(isProof).map(({ revision }) => revision),
  };
}

/** Another cluster, for the sake of what it has proved. */
export interface Evidence {
  readonly name: string;
  readonly cluster: Cluster;
  /** Its control plane's, as `1.34`. */
  readonly kubernetesVersion?: string;
}

interface Wanted {
  readonly name: string;
  readonly template: TemplateSpec;
  readonly images?: Images;
  readonly architectures: readonly string[];
  /** The control plane's, as `1.34`. */
  readonly kubernetesVersion?: string;
}

/** Why the cluster has not proved the template. Nothing, if it has. */
function lackOfProof(
  other: Evidence,
  { name, template, images, architectures, kubernetesVersion: ours }: Wanted,
): string | undefined {
  const all = triedIn(other.cluster);
  const same = all.filter(({ revision }) => differences(revision, template, images).length === 0);
  const [nearest] = all.filter(({ pool }) => pool.spec.templateRef.name === name);
  if (same.length === 0)
    return nearest
      ? `its own differs in ${differences(nearest.revision, template, images).join(', ')}`
      : 'no pool there has run it';
  // A template with no version of its own had images for that control plane.
  const theirs = other.kubernetesVersion;
  if (!template.image.kubernetesVersion && theirs && ours && theirs !== ours)
    return `it runs Kubernetes ${theirs}, and this cluster ${ours}; set image.kubernetesVersion in both`;
  const { fault, proofs } = standingOf(same);
  if (fault !== undefined) return fault;
  if (proofs.length === 0)
    return `no node of the pool ${same[0]?.pool.name ?? ''} has held healthy pods on it for the soak yet`;
  // A verdict that names no architecture holds for all.
  const missing = architectures.filter(
    (it) => !proofs.some(({ verdict }) => !verdict?.architectures || it in verdict.architectures),
  );
  return missing.length > 0 ? `it is not proved on ${missing.join(' or ')}` : undefined;
}

/** Whether the change brings the template, or brings it to nodes or an architecture that have not had it. */
function isChanged(plan: Plan, name: string): boolean {
  const users = plan.pools.filter(({ template }) => template === name);
  const edit = plan.edits?.find((it) => it.kind === NodeTemplate.kind && it.name === name);
  const isRenamed = users.length > 0 && users.every(({ changes }) => changes);
  const isOfTemplate = ({ field }: FieldChange): boolean => !field.startsWith('pool.');
  const isReached = ({ name: pool, changes, pending = [], trial }: PlannedPool): boolean => {
    if (!changes) return false;
    if (changes.length > 0) return changes.some(isOfTemplate);
    const launches = plan.launch.some((it) => it.pool === pool && !it.anyway);
    return launches && (pending.length > 0 ? pending.some(isOfTemplate) : trial !== undefined);
  };
  return (
    !plan.edits ||
    (edit?.change === 'Added' && !isRenamed) ||
    (edit?.fields.some(({ hashed }) => hashed) ?? false) ||
    users.some(isReached)
  );
}

/** A warning for each changed template that the other cluster has not proved. `kubernetesVersion` is this cluster's. */
export function unprovedTemplates(
  plan: Plan,
  { templates }: Manifests,
  other: Evidence,
  kubernetesVersion?: string,
): PlanWarning[] {
  return templates.flatMap(
    ({
      object: {
        metadata: { name },
        spec,
      },
    }): PlanWarning[] => {
      if (!isChanged(plan, name)) return [];
      const template = NodeTemplate.spec.parse(spec);
      const users = plan.pools.filter((pool) => pool.template === name);
      const launches = plan.launch.filter(({ pool }) => users.some((it) => it.name === pool));
      const architectures = [
        ...new Set(
          launches.flatMap((it) => (labels.imageVariant in it.labels ? [] : (it.labels[labels.arch] ?? []))),
        ),
      ].sort();
      const lack = (users.length > 0 ? users.map(({ images }) => images) : [undefined])
        .map((images) => lackOfProof(other, { name, template, images, architectures, kubernetesVersion }))
        .find(Boolean);
      const message = `${other.name} has not proved it: ${lack ?? ''}`;
      return lack === undefined ? [] : [{ object: `NodeTemplate ${name}`, reason: 'NotProved', message }];
    },
  );
}

/** The newest proved revision of the template of that name, against which no pool has a later word. */
export function provedRevisionOf(cluster: Cluster, template: string): Revision | undefined {
  const all = triedIn(cluster);
  const stands = ({ blueprint, images }: Revision): boolean =>
    standingOf(all.filter((it) => differences(it.revision, blueprint.template, images).length === 0))
      .fault === undefined;
  return all.find((it) => it.pool.spec.templateRef.name === template && isProof(it) && stands(it.revision))
    ?.revision;
}

/** The fields under `image` that pin the template to the revision's images, and that it does not have yet. */
export function pinsOf(
  { image }: TemplateSpec,
  { blueprint, images }: Revision,
): { path: string[]; before?: string; after: string }[] {
  const { version, ids, kubernetesVersion } = blueprint.template.image;
  const isRelease = version !== 'latest' && !ids && !image.ids && !image.selector;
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
