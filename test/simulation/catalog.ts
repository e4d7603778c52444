import { labels } from '../../crds/index.js';
import { localCatalog } from '../../operator/cloud/local/catalog.js';

/** Few, to keep planning cheap. The arm64 type is the cheapest. */
const types = ['general.small', 'general.medium', 'compute.small', 'arm.small'];
export const catalog = {
  ...localCatalog,
  instanceTypes: localCatalog.instanceTypes.filter(({ name }) => types.includes(name)),
};

const typeOf = ({ instanceType }) => catalog.instanceTypes.find(({ name }) => name === instanceType);
export const cpuOf = (offering) => typeOf(offering).capacity.cpu;
export const archOf = (offering) => typeOf(offering).labels[labels.arch];
