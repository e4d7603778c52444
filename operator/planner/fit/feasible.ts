// The scheduler's filter stage. Fitting, launching, consolidating and explaining all ask here.
import { labels, type Amounts, type Taint } from '../../../crds/index.js';
import { portsClash } from '../../snapshot/constraints.js';
import { barringTaint, labelOf, matchesAny, type Labels } from '../../snapshot/selectors.js';
import type { Demand, PodClass } from './demand.js';
import type { Host } from './host.js';
import type { State } from './state.js';
import type { SpreadRule, TopologyRules } from './topology.js';

/** Refusals that placing further pods cannot lift. */
const lasting = ['Resources', 'Taint', 'NodeAffinity', 'VolumeTopology', 'HostPort'] as const;

export type Refusal =
  | (typeof lasting)[number]
  | 'AttachLimit'
  | 'NoVolume'
  | 'VolumeInUse'
  | 'TopologySpread'
  | 'PodAffinity'
  | 'PodAntiAffinity';

export const isLasting = (refusal: Refusal): boolean => (lasting as readonly Refusal[]).includes(refusal);

export function feasible(state: State, demand: Demand, host: Host): boolean {
  return refusalOf(state, demand, host) === undefined;
}

/** The first filter that keeps the pod off the host. A site is judged by its labels and domains alone. */
export function refusalOf(state: State, demand: Demand, host: Host): Refusal | undefined {
  const isNode = host.kind !== 'site';
  if (isNode && shortage(demand.pod.requests, host.free) !== undefined) return 'Resources';
  const refusal = labelRefusal(demand.class, host.labels, host.taints, host.name);
  if (refusal) return refusal;
  if (isNode && clashingPort(demand.class, host) !== undefined) return 'HostPort';
  const rules = state.topology.rules(demand.class);
  const repulsion = rules.isEmpty ? undefined : topologyRefusal(rules, host);
  if (repulsion) return repulsion;
  if (isNode && demand.volumes.attachments.length > 0 && fullDriver(state, demand, host) !== undefined)
    return 'AttachLimit';
  return demand.volumes.choices.length > 0 && !state.chooseVolumes(demand, host) ? 'NoVolume' : undefined;
}

/** A resource that is requested and that there is too little of. */
export function shortage(requests: Amounts, free: Amounts): string | undefined {
  if (requests.cpu! > 0 && requests.cpu! > free.cpu!) return 'cpu';
  if (requests.memory! > 0 && requests.memory! > free.memory!) return 'memory';
  for (const name in requests) if (requests[name]! > 0 && requests[name]! > (free[name] ?? 0)) return name;
  return undefined;
}

/** The filters that read nothing but a node's labels and taints. */
export function labelRefusal(
  { constraints, volumes }: PodClass,
  nodeLabels: Labels,
  taints: readonly Taint[],
  nodeName?: string,
): Refusal | undefined {
  if (barringTaint(taints, constraints.tolerations)) return 'Taint';
  if (!matchesAny(constraints.nodeTerms, nodeLabels, nodeName)) return 'NodeAffinity';
  for (const { terms } of volumes.topology)
    if (!matchesAny(terms, nodeLabels, nodeName)) return 'VolumeTopology';
  for (const { topologyKey } of constraints.spreads)
    if (labelOf(nodeLabels, topologyKey) === undefined) return 'TopologySpread';
  for (const { topologyKey } of constraints.affinity)
    if (labelOf(nodeLabels, topologyKey) === undefined) return 'PodAffinity';
  return undefined;
}

export function clashingPort({ constraints }: PodClass, host: Pick<Host, 'ports'>): number | undefined {
  for (const wanted of constraints.ports)
    if (host.ports.some((taken) => portsClash(wanted, taken))) return wanted.port;
  return undefined;
}

/** A driver whose limit the pod's volumes would exceed. A volume that is attached already costs nothing. */
function fullDriver(state: State, { volumes }: Demand, host: Host): string | undefined {
  for (const { driver } of volumes.attachments) {
    const limit = host.volumeLimits[driver];
    if (limit === undefined) continue;
    const attached = state.attached(host).get(driver);
    const added = new Set(
      volumes.attachments
        .filter((each) => each.driver === driver && !attached?.has(each.id))
        .map(({ id }) => id),
    );
    if (added.size > 0 && (attached?.size ?? 0) + added.size > limit) return driver;
  }
  return undefined;
}

export function exceedsSkew({ counter, maxSkew, minDomains, self }: SpreadRule, host: Host): boolean {
  const count = counter.at(host) + self;
  return (
    count > maxSkew && count - (counter.scope!.domains.size < minDomains ? 0 : counter.lowest()) > maxSkew
  );
}

function topologyRefusal(
  { spreads, attractions, avoids, repelledBy, rivals }: TopologyRules,
  host: Host,
): Refusal | undefined {
  for (const { counter } of rivals) if (counter.total > 0) return 'VolumeInUse';
  for (const counter of avoids) if (counter.at(host) > 0) return 'PodAntiAffinity';
  for (const counter of repelledBy) if (counter.at(host) > 0) return 'PodAntiAffinity';
  for (const spread of spreads) if (exceedsSkew(spread, host)) return 'TopologySpread';
  for (const { counters, mayStart, claim } of attractions) {
    if (
      counters.every(
        (counter) => counter.at(host) > 0 || (host.kind === 'site' && counter.key === labels.hostname),
      )
    )
      continue;
    if (!mayStart || counters.some((counter) => counter.total > 0))
      return claim === undefined ? 'PodAffinity' : 'VolumeInUse';
  }
  return undefined;
}
