import { labels, type Amounts, type Taint } from '../../../crds/index.js';
import type { HostPort } from '../../snapshot/constraints.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { labelOf, type Labels } from '../../snapshot/selectors.js';
import type { Option } from '../pack/market.js';

/** A place for pods: a node, a claim in flight, or a node that this pass plans. */
export interface Host {
  readonly name: string;
  readonly hostname: string | undefined;
  readonly labels: Labels;
  readonly taints: readonly Taint[];
  readonly volumeLimits: Amounts;
  /** A `site` stands for any number of future nodes in one zone (or other domain), so it is never full. */
  readonly kind: 'open' | 'booting' | 'planned' | 'site';
  /** For a planned node or a site. */
  readonly option?: Option;
  /** Daemon pods that have yet to arrive. `free` and `ports` allow for them. */
  readonly daemons: readonly PodRecord[];
  readonly free: Record<string, number>;
  ports: readonly HostPort[];
  /** Which topology domains it counts as: `zonal` leaves out its hostname. */
  presence: 'full' | 'zonal' | 'none';
  /** The pods that this pass has put here. */
  readonly placed: PodRecord[];
}

export function domainOf(host: Host, key: string): string | undefined {
  if (key === labels.hostname) return host.presence === 'full' ? host.hostname : undefined;
  return host.presence === 'none' ? undefined : labelOf(host.labels, key);
}

export function plannedHost(option: Option, name: string, kind: 'planned' | 'site' = 'planned'): Host {
  return {
    name,
    hostname: `(new) ${name}`,
    labels: option.labels,
    taints: option.taints,
    volumeLimits: option.volumeLimits,
    kind,
    option,
    daemons: option.daemons.pods,
    free: { ...option.room },
    ports: option.daemons.ports,
    presence: kind === 'site' ? 'zonal' : 'full',
    placed: [],
  };
}
