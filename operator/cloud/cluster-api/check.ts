// What can be known of a template without a cluster. Pure.
import { isDeepStrictEqual } from 'node:util';
import { NodeTemplate, type TemplateSpec } from '../../../crds/index.js';
import { TemplateRejected } from '../cloud.js';

const blank = NodeTemplate.spec.parse({});

/** By field, where its like is set on Cluster API. */
const elsewhere = {
  image: "the MachineDeployment's version and its infrastructure template",
  disks: 'the infrastructure template',
  aws: 'the infrastructure template',
  provider: 'the infrastructure template',
  tags: 'the infrastructure template',
  kubelet: 'the bootstrap template',
  userData: 'the bootstrap template',
} as const;

/** Throws TemplateRejected. A field that would do nothing is refused, as its author expects something of it. */
export function checkTemplate(template: TemplateSpec): void {
  if (!template.clusterApi)
    throw new TemplateRejected('The template has no clusterApi', {
      fix: 'select its MachineDeployments with clusterApi.machineDeployments.matchLabels',
    });
  // The age of an image is for poolwright to judge.
  const image = { ...template.image };
  delete image.minAge;
  const given = { ...template, image };
  for (const [field, place] of Object.entries(elsewhere) as [keyof typeof elsewhere, string][])
    if (!isDeepStrictEqual(given[field], blank[field]))
      throw new TemplateRejected(`${field} does nothing with clusterApi`, {
        path: [field],
        fix: `remove it, and set that in ${place}`,
      });
}
