// A revision keeps its images by architecture, or else by instance type. It then launches only the types that have one.

const prefix = 'type/';

/** The key of an image that is for this instance type alone. */
export const imageKeyOf = (instanceType: string): string => prefix + instanceType;

export const isForType = (key: string): boolean => key.startsWith(prefix);

export function hasImageFor(
  images: Readonly<Record<string, string>>,
  instanceType: string,
  architecture: string,
): boolean {
  return imageKeyOf(instanceType) in images || architecture in images;
}
