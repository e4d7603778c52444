// One of Karpenter's pools can give its nodes any of several values of a label. Each of ours gives one, so it is copied.
import { amountOf, formatAmount, type Quantity } from '../../crds/index.js';
import type { Fields } from './field.js';
import type { Pool } from './pool.js';

const mostCopies = 10;
/** Rounding up may raise the sum of a limit by this much unasked. */
const mostRounding = 1.1;

export interface Copy {
  /** The label that sets it apart. Empty for a pool that is not copied. */
  readonly labels: Readonly<Record<string, string>>;
  readonly spec: Fields;
}

export function copiesOf({ spec, choices }: Pool): Copy[] {
  const [choice, ...others] = choices;
  if (!choice || others.length > 0 || choice.values.length > mostCopies || spec.minNodes !== undefined) {
    for (const { key, values, field } of choices)
      field.task(
        `every node gets ${key}=${values[0] ?? ''}; copy the pool for pods that select ${values.slice(1).join(' or ')}`,
      );
    return [{ labels: {}, spec }];
  }
  const { key, values, field } = choice;
  field.note(
    `becomes a pool for each value of ${key}; they share the limits evenly, and each has the budgets`,
  );
  const limits = Object.entries(spec.limits as Record<string, Quantity>).map(([name, limit]) => {
    const share = shareOf(name, limit, values.length);
    const total = amountOf(name, share) * values.length;
    if (total > amountOf(name, limit) * mostRounding)
      field.task(
        `its pools may have ${formatAmount(name, total)} ${name} in all, and it had ${limit}; lower their limits, or remove some`,
      );
    return [name, share] as const;
  });
  return values.map((value) => {
    const labels = { [key]: value };
    return {
      labels,
      spec: {
        ...spec,
        labels: { ...(spec.labels as Fields), ...labels },
        limits: Object.fromEntries(limits),
      },
    };
  });
}

/** Rounded up to a whole CPU, MiB or device. */
function shareOf(resource: string, limit: Quantity, count: number): string {
  const whole = amountOf(resource, /memory|storage|hugepages/.test(resource) ? '1Mi' : 1);
  return formatAmount(resource, Math.ceil(amountOf(resource, limit) / count / whole) * whole);
}
