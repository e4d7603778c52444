// What a template's image has resolved to over time, and which of those images a pool takes.
import {
  canonicalField,
  digest,
  parseDuration,
  type NodeTemplate,
  type PoolSpec,
  type TemplateSpec,
} from '../../crds/index.js';
import type { DeepReadonly } from '../../crds/kubernetes.js';
import type { Revision } from './pool.js';
import { sameImages } from './revisions.js';

type Images = Revision['images'];

/** Oldest first. The last is what the template resolves to today. */
export type ImageHistory = DeepReadonly<NonNullable<NonNullable<NodeTemplate['status']>['imageHistory']>>;

/** Templates with the same source resolve to the same images at any one time. */
export const imageSourceOf = (template: TemplateSpec): string => {
  const { image } = template;
  const blocks = [canonicalField(template, 'clusterApi'), canonicalField(template, 'provider')];
  const selectors = [...(image.selector ?? []), ...blocks.filter(Boolean)];
  return digest([image.family, image.version, image.kubernetesVersion, image.ids, ...selectors], 10);
};

/** A MachineDeployment is itself declared, so a change to one is a change to the template. */
export const followsImage = ({ rollout }: PoolSpec, { clusterApi }: TemplateSpec): boolean =>
  rollout.followImage || clusterApi !== undefined;

const longestHistory = 20;

/** When the images are as old as `image.minAge` asks. */
export const agedAt = ({ image }: TemplateSpec, { since }: ImageHistory[number]): number =>
  Date.parse(since) + parseDuration(image.minAge ?? '0s');

/** The history once the template has resolved to these images. It reaches back to the newest that are old enough. */
export function withImages(
  history: ImageHistory = [],
  template: TemplateSpec,
  images: Images,
  now: number,
): ImageHistory {
  const source = imageSourceOf(template);
  const own = history.filter((it) => it.source === source);
  const known = own.findIndex((it) => sameImages(it.images, images));
  // A return to earlier images withdraws those that came after them.
  const all =
    known >= 0
      ? own.slice(0, known + 1).map((it, at) => (at === known ? { ...it, images } : it))
      : [...own.slice(0, longestHistory - 1), { source, images, since: new Date(now).toISOString() }];
  return all.slice(
    Math.max(
      0,
      all.findLastIndex((it) => agedAt(template, it) <= now),
    ),
  );
}

/**
 * The images for a pool's next revision: the newest that are old enough, and never older ones than it has. With none of
 * either, there is no choice but the first that were seen.
 */
export function imagesToTake(
  history: ImageHistory,
  template: TemplateSpec,
  newest: Revision | undefined,
  now: number,
): Images | undefined {
  if (history.length === 0) return undefined;
  const own = newest && imageSourceOf(newest.blueprint.template) === imageSourceOf(template) && newest.images;
  const best = history.findLast((it) => agedAt(template, it) <= now || (own && sameImages(it.images, own)));
  return best?.images ?? (own || history[0]?.images);
}

/** How long it is until the next images are old enough. Nothing, if all are. */
export function untilAged(history: ImageHistory, template: TemplateSpec, now: number): number | undefined {
  const young = history.find((it) => agedAt(template, it) > now);
  return young && agedAt(template, young) - now;
}
