// `plan --fail-on`. A gate judges what the change causes, so that a pod that is stuck already fails no pull request.
import type { Plan } from '../planner/types.js';
import { caused, deletedPools, summarise } from './summary.js';
import { count, monthly } from './words.js';

export const gateNames = ['blocked', 'unschedulable', 'pool-removed', 'cost-increase'] as const;

export interface Gate {
  readonly name: (typeof gateNames)[number];
  /** The increase that still passes: dollars a month, or a percentage. */
  readonly allowed: number;
  readonly isPercent: boolean;
}

export function parseGate(text: string): Gate | undefined {
  const [, allowed, percent] = /^cost-increase=(\d+(?:\.\d+)?)(%?)$/.exec(text) ?? [];
  const name = allowed ? 'cost-increase' : gateNames.find((each) => each === text);
  return name && { name, allowed: Number(allowed ?? 0), isPercent: percent === '%' };
}

export const needsCluster = ({ name }: Gate): boolean => name !== 'pool-removed';

/** One sentence for each gate that the plan fails. */
export function violations(plan: Plan, gates: readonly Gate[]): string[] {
  return gates.flatMap((gate) => {
    const fault = judge(caused(plan), gate);
    return fault ? `${gate.name}: ${fault}` : [];
  });
}

function judge(plan: Plan, { name, allowed, isPercent }: Gate): string | false {
  const any = (number: number, noun: string, fate: string): string | false =>
    number > 0 && `${count(number, noun)} would ${fate}`;
  switch (name) {
    case 'blocked':
      return any(summarise(plan).blocked, 'node', 'be due to go and blocked');
    case 'unschedulable':
      return any(plan.unschedulable.length, 'pod', 'fit nowhere');
    case 'pool-removed':
      return any(deletedPools(plan), 'pool', 'be deleted');
    case 'cost-increase': {
      const { before, after, withoutChange = before } = plan.cost;
      // In whole cents a month, as the plan shows it.
      const cents = (hourly: number): number => Number(monthly(hourly).replace(/\D/g, ''));
      const limit = isPercent ? (cents(withoutChange) * allowed) / 100 : Math.round(allowed * 100);
      return (
        after > withoutChange &&
        cents(after - withoutChange) > limit &&
        `the change adds ${monthly(after - withoutChange)} a month`
      );
    }
  }
}
