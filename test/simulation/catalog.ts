import { labels } from '../../crds/index.js';
import { localCatalog } from '../../operator/cloud/local/catalog.js';

export const catalogOf = (types) => ({
  ...localCatalog,
  instanceTypes: localCatalog.instanceTypes.filter(({ name }) => types.includes(name)),
});

/** Few, to keep planning cheap. The arm64 type is the cheapest. */
const types = ['general.small', 'general.medium', 'compute.small', 'arm.small'];
export const catalog = catalogOf(types);

const typeOf = ({ instanceType }) => localCatalog.instanceTypes.find(({ name }) => name === instanceType);
export const cpuOf = (offering) => typeOf(offering).capacity.cpu;
export const archOf = (offering) => typeOf(offering).labels[labels.arch];
