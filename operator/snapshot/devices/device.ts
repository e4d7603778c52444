// One device of dynamic resource allocation (DRA), whether a driver has published it or it is only expected.
import type { DeviceAttribute, DeviceGroup, Quantity, Taint } from '../../../crds/index.js';

export interface Device {
  /** As driver/pool/name, which is how an allocation names it. */
  readonly id: string;
  readonly driver: string;
  readonly attributes?: Readonly<Record<string, DeviceAttribute>>;
  readonly capacity?: Readonly<Record<string, { readonly value: Quantity }>>;
  /** Those that keep a request off. */
  readonly taints?: readonly Taint[];
  /** Names a way of allocating it that the planner does not model. */
  readonly unmodelled?: string;
}

/** Stands for a value, such as a serial number, that no other device has and that nobody can know yet. */
export const uniqueValue = '(unique)';

/** A name with no domain belongs to the driver's. */
export function splitName(driver: string, name: string): [domain: string, id: string] {
  const slash = name.indexOf('/');
  return slash < 0 ? [driver, name] : [name.slice(0, slash), name.slice(slash + 1)];
}

/** The value of an attribute, by its full name, as text that is equal for equal types and values. */
export function attributeKey({ driver, attributes = {} }: Device, fullName: string): string | undefined {
  const [domain, id] = splitName(driver, fullName);
  const found =
    attributes[fullName] ?? (domain === driver && Object.hasOwn(attributes, id) ? attributes[id] : undefined);
  return found && JSON.stringify(found);
}

export function devicesOf(groups: readonly DeviceGroup[]): Device[] {
  return groups
    .flatMap((group) => Array.from({ length: group.count }, () => group))
    .map(({ driver, attributes = {}, capacity }, index) => ({
      id: `${driver}//${index}`,
      driver,
      attributes: Object.fromEntries(
        Object.entries(attributes).map(([name, value]) => [
          name,
          value.string === uniqueValue ? { string: `${uniqueValue} ${index}` } : value,
        ]),
      ),
      capacity,
    }));
}
