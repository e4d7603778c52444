// NodeOverlays become the `prices` of one ClusterPolicy. There the first match wins, and in Karpenter the heaviest.
import { z } from 'zod';
import { ClusterPolicy, type PolicySpec } from '../../crds/index.js';
import type { Field } from './field.js';
import { ourKeyOf, readRequirement } from './requirements.js';

type Rule = PolicySpec['prices'][number];

const price = z.string().regex(/^\d*\.?\d+$/, 'expected a price in quotes, such as "0.12"');
const adjustment = z
  .string()
  .regex(/^[-+]\d*\.?\d+%?$/, 'expected a change with its sign, such as "-10%" or "+0.05"');

function changeOf(spec: Field): Pick<Rule, 'price' | 'adjust'> | undefined {
  const [fixed, by] = [spec.get('price').read(price), spec.get('priceAdjustment').read(adjustment)];
  if (fixed !== undefined && by !== undefined) spec.refuse('it has both price and priceAdjustment; keep one');
  if (fixed !== undefined) return { price: Number(fixed) };
  return by === undefined ? undefined : { adjust: by.replace(/^([-+])\./, (_, sign: string) => `${sign}0.`) };
}

function ruleOf(spec: Field): Rule | undefined {
  const stated = spec.get('requirements').items().flatMap(readRequirement);
  const capacity = spec.get('capacity');
  capacity.ignore();
  if (!capacity.isEmpty)
    capacity.task(
      'dropped; write these under spec.planning.resources of a template whose nodes all have them',
    );
  const change = changeOf(spec);
  if (!change) return undefined;
  const unknown = stated.find(({ key }) => ourKeyOf(key) === undefined);
  if (unknown) {
    spec.task(
      `its price is dropped, as no node has the label ${unknown.key}; select by instance family or zone`,
    );
    return undefined;
  }
  const requirements = stated.map(({ key, operator, values }) => ({
    key: ourKeyOf(key) ?? key,
    operator,
    values,
  }));
  const rule = { requirements, ...change };
  const issue = ClusterPolicy.spec.safeParse({ prices: [rule] }).error?.issues[0];
  if (!issue) return rule;
  spec.task(
    `its price is dropped (${issue.message}); for machines that are paid for already, add a commitment`,
  );
  return undefined;
}

export function pricesOf(overlays: readonly { readonly root: Field; readonly name: string }[]): Rule[] {
  return overlays
    .map(({ root, name }) => ({
      name,
      weight: root.get('spec', 'weight').read(z.int()) ?? 0,
      rule: ruleOf(root.get('spec')),
    }))
    .sort((a, b) => b.weight - a.weight || (a.name < b.name ? -1 : 1))
    .flatMap(({ rule }) => rule ?? []);
}
