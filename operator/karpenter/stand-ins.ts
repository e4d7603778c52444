import type { Converted } from './convert.js';

const isMap = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** The manifest with stand-ins for what a note already asks for, so that checks get past it. */
export function withStandIns({ manifest }: Converted): Converted['manifest'] {
  const { aws, image } = manifest.spec;
  const some = [{ id: 'some' }];
  const spec = {
    ...manifest.spec,
    ...(isMap(aws) && { aws: { instanceProfile: 'some', subnets: some, securityGroups: some, ...aws } }),
    ...(isMap(image) && isMap(image.ids) && { image: { ...image, ids: { amd64: 'some', ...image.ids } } }),
  };
  return { ...manifest, spec };
}
