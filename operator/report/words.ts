const hoursInMonth = 730;

// Not Intl, whose first use costs more than planning a small cluster.
export const grouped = (digits: string): string => digits.replace(/\B(?=(\d{3})+(\.|$))/g, ',');

export const count = (number: number, noun: string): string =>
  `${grouped(String(number))} ${noun}${number === 1 ? '' : 's'}`;

/** A month's cost of an hourly price. */
export const monthly = (hourly: number): string => `$${grouped((hourly * hoursInMonth).toFixed(2))}`;

export const hourly = (price: number): string => `$${price.toFixed(4).replace(/0{1,2}$/, '')}/h`;

/** `a, b, c and 7 more`. */
export function some(names: readonly string[], most = 3): string {
  const rest = names.length - most;
  return rest > 0 ? `${names.slice(0, most).join(', ')} and ${grouped(String(rest))} more` : names.join(', ');
}

/** In order of first appearance. */
export function groupBy<T>(items: readonly T[], keyOf: (item: T) => string): [T, ...T[]][] {
  const groups = new Map<string, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return [...groups.values()];
}
