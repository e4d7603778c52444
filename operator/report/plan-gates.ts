// `plan --fail-on`. A gate judges what the change causes, so that a pod that is stuck already fails no pull request.
import { warningReasons, workloadNotes, type Plan } from '../planner/types.js';
import { caused, deletedPools, summarise } from './summary.js';
import { count, monthly, some } from './words.js';

export const gateNames = [
  'blocked',
  'unschedulable',
  'pool-removed',
  'cost-increase',
  'note',
  'warning',
] as const;
export const allGateNames = [...gateNames, ...workloadNotes, ...warningReasons] as const;

export interface Gate {
  readonly name: (typeof allGateNames)[number];
  /** The increase that still passes: dollars a month, or a percentage. */
  readonly allowed: number;
  readonly isPercent: boolean;
}

const bare = (name: string): string => name.replaceAll('-', '').toLowerCase();

/** `SingleReplica` may be written `single-replica`. */
export function parseGate(text: string): Gate | undefined {
  const [, allowed, percent] = /^cost-increase=(\d+(?:\.\d+)?)(%?)$/.exec(text) ?? [];
  const name = allowed ? 'cost-increase' : allGateNames.find((each) => bare(each) === bare(text));
  return name && { name, allowed: Number(allowed ?? 0), isPercent: percent === '%' };
}

const aboutFiles: readonly Gate['name'][] = [
  'warning',
  'BaseInvalid',
  'BasePathMissing',
  'DeletionPolicyUnconfirmed',
  'NoClusterRead',
  'PruneDisabled',
  'SkewUnchecked',
  'TemplateIncomplete',
];

/** What the gate could never fail without. A cluster serves as a base too. */
export const needOf = ({ name }: Gate): 'cluster' | 'base' | undefined =>
  name === 'pool-removed' ? 'base' : aboutFiles.includes(name) ? undefined : 'cluster';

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
      return (
        any(summarise(plan).blocked, 'node', 'be due to go and blocked') ||
        (plan.warnings.find(({ reason }) => reason === 'WaitsForOverride')?.message ?? false)
      );
    case 'unschedulable':
      return any(plan.unschedulable.length, 'pod', 'fit nowhere');
    case 'pool-removed':
      return any(deletedPools(plan), 'pool', 'be deleted');
    case 'cost-increase': {
      const { before: withoutChange, after } = plan.bill ?? plan.cost;
      // In whole cents a month, as the plan shows it.
      const cents = (hourly: number): number => Number(monthly(hourly).replace(/\D/g, ''));
      const limit = isPercent ? (cents(withoutChange) * allowed) / 100 : Math.round(allowed * 100);
      return (
        after > withoutChange &&
        cents(after - withoutChange) > limit &&
        `the change adds ${monthly(after - withoutChange)} a month`
      );
    }
    default: {
      const noted = plan.workloads.filter(({ notes }) => notes.some((it) => name === 'note' || name === it));
      const warned = plan.warnings.filter(({ reason }) => name === 'warning' || name === reason);
      const found = [
        ...noted.map((it) => `${it.kind} ${it.name} (${it.notes.join(', ')})`),
        ...warned.map(({ object, reason }) => `${object} (${reason})`),
      ];
      return found.length > 0 && some([...new Set(found)]);
    }
  }
}
