// A few real EC2 types, and a template that is written for them.
import { catalogSchema } from '../../../crds/index.js';
import { builtInCatalog } from '../../../operator/cloud/aws/built-in-catalog.js';
import { template } from '../../support/objects/index.js';
import { awsBlock } from '../aws/connection.js';

export const [zoneA, zoneB] = ['us-east-1a', 'us-east-1b'];
const all = builtInCatalog([zoneA, zoneB]);

/** Spot costs 40% of on-demand. */
export const ec2Catalog = (names: RegExp, more: (type) => object = () => ({})) =>
  catalogSchema.parse({
    ...all,
    instanceTypes: all.instanceTypes
      .filter(({ name }) => names.test(name))
      .map((type) => ({
        ...type,
        offerings: type.offerings.map((it) => ({
          ...it,
          zoneId: it.zone === zoneA ? 'use1-az4' : 'use1-az6',
          price: it.capacityType === 'spot' ? Number((it.price * 0.4).toFixed(6)) : it.price,
        })),
        ...more(type),
      })),
  });

export const ec2Template = (aws = {}, status = {}) => ({
  ...template('default', { aws: { ...awsBlock, ...aws } }),
  status,
});
