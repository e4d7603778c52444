// A node that does not exist yet, as the filters see it. `options/` makes them.
import { hourlyCost, type Amounts, type Offering, type Taint } from '../../../crds/index.js';
import type { HostPort } from '../../snapshot/constraints.js';
import type { PodRecord } from '../../snapshot/pod.js';
import type { Labels } from '../../snapshot/selectors.js';
import type { Price } from '../fleet/bill.js';
import type { Member } from '../fleet/capacity-mix.js';
import type { DeviceSet } from './devices/device-set.js';

/** The daemons and static pods that run on a kind of node. Options with the same daemons share the object. */
export interface DaemonLoad {
  readonly id: number;
  readonly pods: readonly PodRecord[];
  readonly requests: Amounts;
  readonly ports: readonly HostPort[];
}

/** One revision of one pool, as far as a launch needs it. */
export interface PoolRevision {
  readonly id: string;
  readonly pool: string;
  readonly weight: number;
  readonly templateHash: string;
  readonly revision?: string;
}

/** A node that could be launched: one offering, built from one revision of one pool. */
export interface LaunchOption extends Price {
  /** Its place in `LaunchOptions.all`, and its bit in an `OptionSet`. */
  readonly index: number;
  readonly poolRevision: PoolRevision;
  readonly offering: Offering;
  /** Its true cost for an hour. The offering has the list price. */
  readonly price: number;
  /** Of a type that makes a poor node, and that its pool does not ask for. */
  readonly isLastResort: boolean;
  /** For a reserved offering, the key of the slots that it takes one of. */
  readonly reservation?: string;
  readonly labels: Labels;
  readonly taints: readonly Taint[];
  readonly missingFeatures?: readonly string[];
  /** With `nodes: 1`, so that limits can be counted alike. */
  readonly capacity: Amounts;
  readonly allocatable: Amounts;
  /** What its daemons leave. Under `minValues`, no more than enough other types leave too. */
  readonly room: Amounts;
  readonly volumeLimits: Amounts;
  readonly devices?: DeviceSet;
  readonly daemons: DaemonLoad;
}

/** What the option counts for against a limit. */
export const countedOf = ({ capacity, net }: LaunchOption, resource: string): number =>
  resource === hourlyCost ? Math.round(net * 1e6) : (capacity[resource] ?? 0);

export const memberOf = ({ offering, capacity }: LaunchOption): Member => ({
  offering,
  cpu: capacity.cpu ?? 0,
});
