/** A Kubernetes quantity as it is written: `500m`, `1.5Gi`, `2e3` or a bare number. */
export type Quantity = string | number;

/** Limits count it as they do a resource. */
export const hourlyCost = 'hourlyCost';

/** Whole numbers by resource name: millicores for `cpu`, millionths of a dollar for `hourlyCost`, and units for the rest. */
export type Amounts = Readonly<Record<string, number>>;

/** Valid in Go's regular expressions too, so that the API server refuses what we refuse. */
export const quantityPattern =
  /^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$/;

const longest = 64;
const nano = 10n ** 9n;
const decimalExponents: Readonly<Record<string, number>> = {
  n: -9,
  u: -6,
  m: -3,
  '': 0,
  k: 3,
  M: 6,
  G: 9,
  T: 12,
  P: 15,
  E: 18,
};

export class QuantityError extends Error {
  override readonly name = 'QuantityError';
}

const divideUp = (value: bigint, by: bigint): bigint => (value + by - 1n) / by;

/** The exact value in billionths, rounded up as Kubernetes rounds it. */
export function parseQuantity(quantity: Quantity): bigint {
  const text = String(quantity);
  const match = text.length <= longest ? quantityPattern.exec(text) : null;
  if (!match) throw new QuantityError(describeBadQuantity(text));
  const [, digits = '', suffix = ''] = match;
  const [whole = '', fraction = ''] = digits.split('.');
  const binary = suffix.endsWith('i');
  const scaled =
    BigInt(whole + fraction) * nano * (binary ? 1024n ** BigInt('KMGTPE'.indexOf(suffix.charAt(0)) + 1) : 1n);
  const exponent = (binary ? 0 : (decimalExponents[suffix] ?? Number(suffix.slice(1)))) - fraction.length;
  return exponent >= 0 ? scaled * 10n ** BigInt(exponent) : divideUp(scaled, 10n ** BigInt(-exponent));
}

export function describeBadQuantity(text: string): string {
  const shown = JSON.stringify(text.slice(0, longest));
  const [, number, prefix] = /^([0-9.]{1,30}) ?([kmgt])(?:i?b|i)$/i.exec(text) ?? [];
  if (number && prefix) return `${shown} is not a quantity; write ${number}${prefix.toUpperCase()}i`;
  return `${shown} is not a quantity; write one such as 2, 500m or 4Gi`;
}

// A cluster repeats a few hundred spellings over and over, and BigInt arithmetic is slow.
const known = { cpu: new Map<Quantity, number>(), other: new Map<Quantity, number>() };

/** The quantity in the unit that the scheduler counts this resource in, rounded up. */
export function amountOf(resource: string, quantity: Quantity): number {
  if (resource === hourlyCost) return Number(divideUp(parseQuantity(quantity), 1000n));
  const cache = resource === 'cpu' ? known.cpu : known.other;
  let amount = cache.get(quantity);
  if (amount === undefined) {
    amount = Number(divideUp(parseQuantity(quantity), resource === 'cpu' ? nano / 1000n : nano));
    if (cache.size >= 50_000) cache.clear();
    cache.set(quantity, amount);
  }
  return amount;
}

export function amountsOf(
  quantities: Readonly<Record<string, Quantity>> | undefined,
): Record<string, number> {
  const amounts: Record<string, number> = {};
  // No resource is named like `constructor`, and any sum would take that for an amount which it already has.
  for (const resource in quantities)
    if (!(resource in amounts)) amounts[resource] = amountOf(resource, quantities[resource] ?? 0);
  return amounts;
}

const binaryUnits = [
  ['Ti', 2 ** 40],
  ['Gi', 2 ** 30],
  ['Mi', 2 ** 20],
  ['Ki', 2 ** 10],
] as const;

/** The shortest usual spelling that is still exact. */
export function formatAmount(resource: string, amount: number): string {
  if (resource === hourlyCost) return String(amount / 1e6);
  if (resource === 'cpu') return amount % 1000 === 0 ? String(amount / 1000) : `${amount}m`;
  const inBytes = resource === 'memory' || resource.endsWith('storage') || resource.startsWith('hugepages-');
  const unit = inBytes && amount > 0 && binaryUnits.find(([, size]) => amount % size === 0);
  return unit ? `${amount / unit[1]}${unit[0]}` : BigInt(amount).toString();
}

export function formatAmounts(amounts: Amounts): Record<string, string> {
  const quantities: Record<string, string> = {};
  for (const resource in amounts) quantities[resource] = formatAmount(resource, amounts[resource] ?? 0);
  return quantities;
}

/** For messages: like `formatAmount`, but a ragged number of bytes is rounded to a tenth of a Gi. */
export function describeAmount(resource: string, amount: number): string {
  const exact = formatAmount(resource, Math.max(0, amount));
  return resource !== 'cpu' && resource !== hourlyCost && amount >= 2 ** 30 && !/[GT]i$/.test(exact)
    ? `${(amount / 2 ** 30).toFixed(1)}Gi`
    : exact;
}
