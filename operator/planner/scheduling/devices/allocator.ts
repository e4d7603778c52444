// Chooses devices for claims as kube-scheduler's allocator does: the first that fit, in the order of their slice, going
// back where a later request or a constraint cannot be met.
import type { Alternative, AttributeConstraint } from '../../../snapshot/devices/claims.js';
import { attributeKey, type Device } from '../../../snapshot/devices/device.js';
import { barringTaint } from '../../../snapshot/selectors.js';

/** An alternative whose selectors begin with those of its class. */
export interface Wanted extends Alternative {
  /** Set if it stands for an extended resource, which a node may have from a device plugin instead. */
  readonly resource?: string;
}

/** What one claim asks of a node. Equal demands share one object. */
export interface Demand {
  readonly id: number;
  readonly requests: readonly (readonly Wanted[])[];
  readonly constraints: readonly AttributeConstraint[];
}

/** Some of a node's devices: one bit for each, by its place in the list. */
export type DeviceBits = bigint;

export const bitOf = (index: number): DeviceBits => 1n << BigInt(index);

/** As in the API. */
const mostPerClaim = 32;
/** A search that takes more steps counts as failed. The scheduler gives up too, after ten seconds. */
const mostSteps = 20_000;

interface Choice {
  readonly index: number;
  readonly wanted: Wanted;
}

const appliesTo = ({ requests }: AttributeConstraint, { name }: Wanted): boolean =>
  requests.length === 0 || requests.some((it) => it === name || name.startsWith(`${it}/`));

/**
 * The devices that each demand would use up, or nothing if they cannot all be met. `selected` gives the places of the
 * devices that an alternative selects.
 */
export function allocate(
  devices: readonly Device[],
  used: DeviceBits,
  demands: readonly Demand[],
  selected: (wanted: Wanted) => readonly number[] | 'not needed',
): DeviceBits[] | undefined {
  const requests = demands.flatMap(({ requests: own, constraints }, claim) =>
    own.map((alternatives) => ({ claim, alternatives, constraints })),
  );
  const chosen = demands.map((): Choice[] => []);
  let taken = used;
  let steps = mostSteps;

  const isFree = (claim: number, wanted: Wanted, index: number): boolean =>
    (wanted.adminAccess || (taken & bitOf(index)) === 0n) &&
    !chosen[claim]!.some((it) => it.index === index) &&
    !barringTaint(devices[index]!.taints ?? [], wanted.tolerations);

  const meets = (constraint: AttributeConstraint, claim: number, { index, wanted }: Choice): boolean => {
    if (!appliesTo(constraint, wanted)) return true;
    const valueAt = (at: number): string | undefined => attributeKey(devices[at]!, constraint.attribute);
    const value = valueAt(index);
    return (
      value !== undefined &&
      chosen[claim]!.every(
        (it) => !appliesTo(constraint, it.wanted) || (valueAt(it.index) === value) !== constraint.isDistinct,
      )
    );
  };

  /** Takes `count` of the places from `from` on, and then serves the later requests. */
  const take = (
    at: number,
    wanted: Wanted,
    places: readonly number[],
    from: number,
    count: number,
  ): boolean => {
    if (count === 0) return serve(at + 1);
    const { claim, constraints } = requests[at]!;
    for (let next = from; next <= places.length - count && steps-- > 0; next++) {
      const choice = { index: places[next]!, wanted };
      if (!constraints.every((it) => meets(it, claim, choice))) continue;
      const before = taken;
      taken |= bitOf(choice.index);
      chosen[claim]!.push(choice);
      if (take(at, wanted, places, next + 1, count - 1)) return true;
      chosen[claim]!.pop();
      taken = before;
    }
    return false;
  };

  const serve = (at: number): boolean => {
    if (at === requests.length) return true;
    const { claim, alternatives } = requests[at]!;
    return alternatives.some((wanted) => {
      const all = selected(wanted);
      if (all === 'not needed') return serve(at + 1);
      const count = wanted.count === 'All' ? all.length : wanted.count;
      if (count === 0 || chosen[claim]!.length + count > mostPerClaim || steps-- <= 0) return false;
      return take(
        at,
        wanted,
        all.filter((index) => isFree(claim, wanted, index)),
        0,
        count,
      );
    });
  };

  if (!serve(0)) return undefined;
  return chosen.map((choices) =>
    choices.reduce((bits, { index, wanted }) => (wanted.adminAccess ? bits : bits | bitOf(index)), 0n),
  );
}
