import type { Converted } from './convert.js';

const isMap = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** For the required fields that an import can leave for its user to fill in. */
export const awsStandIns = {
  instanceProfile: 'some',
  subnets: [{ id: 'some' }],
  securityGroups: [{ id: 'some' }],
};

/** The manifest with stand-ins for what a note already asks for, so that checks get past it. */
export function withStandIns({ manifest }: Converted): Converted['manifest'] {
  const { aws, image } = manifest.spec;
  const spec = {
    ...manifest.spec,
    ...(isMap(aws) && { aws: { ...awsStandIns, ...aws } }),
    ...(isMap(image) && isMap(image.ids) && { image: { ...image, ids: { amd64: 'some', ...image.ids } } }),
  };
  return { ...manifest, spec };
}
