import type { Converted } from './convert.js';

const isMap = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const some = [{ id: 'some' }];

/** For the required fields that an import can leave for its user to fill in. */
export const awsStandInsFor = ({ instanceProfile }: Record<string, unknown>): Record<string, unknown> => ({
  ...(!instanceProfile && { role: 'some' }),
  subnets: some,
  securityGroups: some,
});

/** The manifest with stand-ins for the required fields that a note already asks for, so that checks get past them. */
export function withStandIns({ manifest }: Converted): Converted['manifest'] {
  const { aws, image } = manifest.spec;
  const spec = {
    ...manifest.spec,
    ...(isMap(aws) && { aws: { ...awsStandInsFor(aws), ...aws } }),
    ...(isMap(image) && image.family === 'custom' && { image: { selector: some, ...image } }),
  };
  return { ...manifest, spec };
}
