// What a template's image has resolved to over time.
import { digest, type TemplateSpec } from '../../crds/index.js';

/** Templates with the same source resolve to the same images at any one time. */
export const imageSourceOf = ({ image: { family, version, ids } }: TemplateSpec): string =>
  digest([family, version, ids], 10);
