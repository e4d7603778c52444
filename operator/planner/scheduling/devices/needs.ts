// Reads what a pod's device claims ask for, from the claims, their templates and their classes.
import type { Cluster } from '../../../snapshot/cluster.js';
import { memo } from '../../../snapshot/collections.js';
import type { DeviceClaimSpec, PodDeviceClaim } from '../../../snapshot/devices/claims.js';
import { classesByResource, type DeviceClassRecord } from '../../../snapshot/devices/classes.js';
import type { Device } from '../../../snapshot/devices/device.js';
import { deviceSelector, selectedBy } from '../../../snapshot/devices/selector.js';
import type { PodRecord } from '../../../snapshot/pod.js';
import type { NodeTerms } from '../../../snapshot/selectors.js';
import { unmodelled, type Problem } from '../problem.js';
import type { Demand, Wanted } from './allocator.js';

export interface ClaimNeed {
  /** The claim's name, or one that stands for it until it is made. */
  readonly key: string;
  readonly demand: Demand;
  /** Other pods name it too, so all must be on one node, and its devices count once. */
  readonly isShared: boolean;
}

export interface DeviceNeeds {
  /** Equal for pods that need the same of a node. */
  readonly id: string;
  readonly claims: readonly ClaimNeed[];
  /** From where the devices can be reached that it has been given, and that belong to no one node. */
  readonly terms: readonly NodeTerms[];
  readonly problem?: Problem;
}

const demands = new Map<string, Demand>();
let lastId = 0;

function demandOf(parts: Omit<Demand, 'id'>): Demand {
  if (demands.size >= 5000) demands.clear();
  return memo(demands, JSON.stringify(parts), () => ({ id: ++lastId, ...parts }));
}

const missing = (what: string): Problem => ({
  reason: 'DeviceClaimMissing',
  message: `${what} does not exist or is being deleted; create it`,
});

/** For one pass. */
export class DeviceNeedsReader {
  readonly #cluster: Cluster;
  readonly #byResource: ReadonlyMap<string, DeviceClassRecord>;
  readonly #resolved = new Map<DeviceClaimSpec, Demand | Problem>();
  readonly #extended = new Map<string, Demand>();
  #unmodelledDevices: Device[] | undefined;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
    this.#byResource = classesByResource(cluster.deviceClasses.values());
  }

  /** Nothing, for a pod that can take no device. */
  of(pod: PodRecord): DeviceNeeds | undefined {
    if (!pod.deviceClaims && this.#byResource.size === 0) return undefined;
    const extended = this.#ofResources(pod);
    if (!pod.deviceClaims && !extended) return undefined;
    const { deviceClaims, pods } = this.#cluster;
    const claims: ClaimNeed[] = [];
    const terms: NodeTerms[] = [];
    let problem: Problem | undefined;
    let id = '';
    for (const entry of pod.deviceClaims ?? []) {
      const key = entry.claim ?? `${pod.name} ${entry.name}`;
      if (claims.some((it) => it.key === key)) continue;
      // The successor of a bound pod gets a new claim from the template.
      const isRenewed = pod.node !== undefined && entry.template !== undefined;
      const allocation = isRenewed ? undefined : deviceClaims.get(key)?.allocation;
      if (allocation && allocation.node === undefined) {
        if (allocation.terms) terms.push(allocation.terms);
        continue;
      }
      const demand = this.#ofEntry(entry, isRenewed);
      if ('reason' in demand) {
        problem ??= demand;
        continue;
      }
      const isShared = pods.claiming(key).size > 1;
      claims.push({ key, demand, isShared });
      id += isShared || allocation ? ` ${demand.id} ${key}` : ` ${demand.id}`;
    }
    if (extended) {
      claims.push({ key: pod.extendedClaim ?? pod.name, demand: extended, isShared: false });
      id += ` ${extended.id}`;
    }
    return { id: terms.length > 0 ? id + JSON.stringify(terms) : id, claims, terms, problem };
  }

  #ofResources({ requests }: PodRecord): Demand | undefined {
    let key = '';
    for (const name in requests)
      if (requests[name]! > 0 && this.#byResource.has(name)) key += `${name} ${requests[name]!} `;
    if (key === '') return undefined;
    return memo(this.#extended, key, () =>
      demandOf({
        constraints: [],
        requests: Object.entries(requests).flatMap(([resource, count]) => {
          const { name: className, selectors } = this.#byResource.get(resource) ?? {};
          if (!className || !selectors || count === 0) return [];
          return [
            [{ name: resource, resource, className, selectors, count, adminAccess: false, tolerations: [] }],
          ];
        }),
      }),
    );
  }

  #ofEntry({ name, claim, template }: PodDeviceClaim, isRenewed: boolean): Demand | Problem {
    const { deviceClaims, deviceClaimTemplates, deviceClasses } = this.#cluster;
    const record = deviceClaims.get(claim ?? '');
    const own = record?.deleting && !isRenewed ? undefined : record?.spec;
    const next = deviceClaimTemplates.get(template ?? '');
    const spec = isRenewed ? next : (own ?? next);
    // The kinds are not served, or may not be read.
    if (
      deviceClasses.size === 0 ||
      deviceClaims.size + deviceClaimTemplates.size === 0 ||
      !(claim ?? template)
    )
      return unmodelled(
        `the device claim ${name} (dynamic resource allocation), whose objects cannot be seen`,
      );
    if (!spec)
      return missing(template ? `the ResourceClaimTemplate ${template}` : `the ResourceClaim ${claim!}`);
    return memo(this.#resolved, spec, () => this.#resolve(spec));
  }

  #resolve(spec: DeviceClaimSpec): Demand | Problem {
    if (spec.unmodelled) return unmodelled(spec.unmodelled);
    const { deviceClasses, deviceSlices } = this.#cluster;
    const unknown = spec.requests.flat().find(({ className }) => !deviceClasses.has(className));
    if (unknown) return missing(`the DeviceClass ${unknown.className}`);
    const requests = spec.requests.map((alternatives) =>
      alternatives.map((it): Wanted => ({
        ...it,
        selectors: [...deviceClasses.get(it.className)!.selectors, ...it.selectors],
      })),
    );
    this.#unmodelledDevices ??= [...deviceSlices.values()]
      .flat()
      .flatMap(({ devices }) => devices.filter((it) => it.unmodelled));
    for (const { selectors } of requests.flat()) {
      const faulty = selectors.map(deviceSelector).find(({ fault }) => fault);
      if (faulty) return unmodelled(`a device selector that cannot be evaluated (${faulty.fault!})`);
      const kinds = this.#unmodelledDevices
        .filter((it) => selectedBy(selectors, it) === true)
        .map((it) => it.unmodelled!);
      if (kinds.length > 0) return unmodelled(kinds.sort()[0]!);
    }
    return demandOf({ requests, constraints: spec.constraints });
  }
}
