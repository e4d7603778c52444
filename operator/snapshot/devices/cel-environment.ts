// CEL as Kubernetes offers it to device selectors: the variable `device`, quantities, semantic versions and RE2 patterns.
import { Environment } from '@marcbachmann/cel-js';
import { RE2JS } from 're2js';
import compareVersions from 'semver/functions/compare.js';
import parseVersion from 'semver/functions/parse.js';
import { parseQuantity, type DeviceAttribute, type Quantity } from '../../../crds/index.js';
import { memo } from '../collections.js';
import { splitName, type Device } from './device.js';

const one = parseQuantity(1);

class CelQuantity {
  constructor(readonly scaled: bigint) {}
}

class Semver {
  readonly version: NonNullable<ReturnType<typeof parseVersion>>;

  constructor(text: string) {
    this.version = parseVersion(text, {}, true);
  }
}

const quantityOf = (value: Quantity): CelQuantity => new CelQuantity(parseQuantity(value));

const patterns = new Map<string, RE2JS>();

/** Tenants write the patterns, so they run in linear time. */
export function patternOf(text: string): RE2JS {
  if (patterns.size >= 1000) patterns.clear();
  return memo(patterns, text, () => RE2JS.compile(text));
}

/** Takes the place of `matches`, for which the library would use JavaScript's own engine. */
export const linearMatches = 'matchesRe2';

function withOrder<T>(environment: Environment, type: string, compare: (a: T, b: T) => number): void {
  environment
    .registerFunction(`${type}.compareTo(${type}): int`, (a: T, b: T) => BigInt(compare(a, b)))
    .registerFunction(`${type}.isGreaterThan(${type}): bool`, (a: T, b: T) => compare(a, b) > 0)
    .registerFunction(`${type}.isLessThan(${type}): bool`, (a: T, b: T) => compare(a, b) < 0)
    .registerOperator(`${type} == ${type}`, (a: T, b: T) => compare(a, b) === 0);
}

function makeEnvironment(): Environment {
  const environment = new Environment({ enableOptionalTypes: true, homogeneousAggregateLiterals: false })
    .registerVariable('device', 'map<string, dyn>')
    .registerType('Quantity', CelQuantity)
    .registerType('Semver', Semver)
    .registerFunction('quantity(string): Quantity', quantityOf)
    .registerFunction('semver(string): Semver', (text: string) => new Semver(text))
    .registerFunction('Quantity.asInteger(): int', ({ scaled }: CelQuantity) => scaled / one)
    .registerFunction('Quantity.isInteger(): bool', ({ scaled }: CelQuantity) => scaled % one === 0n)
    .registerFunction(
      'Quantity.asApproximateFloat(): double',
      ({ scaled }: CelQuantity) => Number(scaled) / Number(one),
    )
    .registerFunction(`string.${linearMatches}(string): bool`, (text: string, pattern: string) =>
      patternOf(pattern).matcher(text).find(),
    );
  for (const part of ['major', 'minor', 'patch'] as const)
    environment.registerFunction(`Semver.${part}(): int`, ({ version }: Semver) => BigInt(version[part]));
  withOrder<CelQuantity>(environment, 'Quantity', (a, b) => Math.sign(Number(a.scaled - b.scaled)));
  withOrder<Semver>(environment, 'Semver', (a, b) => compareVersions(a.version, b.version));
  return environment;
}

let environment: Environment | undefined;

/** Made when first needed, as most clusters have no selector. */
export const celEnvironment = (): Environment => (environment ??= makeEnvironment());

function valueOf({ string, int, bool, version }: DeviceAttribute): unknown {
  if (int !== undefined) return BigInt(int);
  return version === undefined ? (string ?? bool ?? null) : new Semver(version);
}

const variables = new WeakMap<Device, object>();

/** Throws for a device whose values cannot be read. */
export function variablesOf(device: Device): object {
  const byDomain = <T>(
    all: Readonly<Record<string, T>>,
    read: (value: T) => unknown,
  ): Map<string, Map<string, unknown>> => {
    const domains = new Map<string, Map<string, unknown>>();
    for (const [name, value] of Object.entries(all)) {
      const [domain, id] = splitName(device.driver, name);
      memo(domains, domain, () => new Map<string, unknown>()).set(id, read(value));
    }
    return domains;
  };
  return memo(variables, device, () => ({
    device: {
      driver: device.driver,
      allowMultipleAllocations: false,
      attributes: byDomain(device.attributes ?? {}, valueOf),
      capacity: byDomain(device.capacity ?? {}, ({ value }) => quantityOf(value)),
    },
  }));
}
