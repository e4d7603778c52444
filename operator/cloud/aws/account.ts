// The parts through which the provider reads and changes one cluster's share of an account.
import { type Catalog, type Offering, priceOf } from '../../../crds/index.js';
import type { Logger } from '../../sdk/index.js';
import type { Api } from './api.js';
import { onIpv6, RegionalCatalog, withZoneIds } from './catalog.js';
import { ImageLookup } from './images.js';
import { InstanceProfiles } from './instance-profiles.js';
import type { Shape } from './instance-type.js';
import { Instances } from './instances.js';
import { LaunchTemplates } from './launch-templates.js';
import { Lookup } from './lookup.js';
import { PlacementGroups } from './placement-groups.js';
import { Reservations } from './reservations.js';
import { Snapshots } from './snapshots.js';
import { StatusChecks } from './status-checks.js';
import { ZonalShifts } from './zonal-shift.js';

export interface AccountOptions {
  /** The EKS cluster. It sees only the machines that were launched under this name. */
  readonly clusterName: string;
  readonly log: Logger;
  /** In place of EC2's instance types and prices. */
  readonly catalog?: Catalog;
  /** Where SSM keeps the ids of released images. Default: `/aws/service`. */
  readonly parameterRoot?: string;
}

export class Account {
  readonly clusterName: string;
  readonly log: Logger;
  readonly regional: RegionalCatalog;
  readonly lookup: Lookup;
  readonly images: ImageLookup;
  readonly snapshots: Snapshots;
  readonly profiles: InstanceProfiles;
  readonly templates: LaunchTemplates;
  readonly instances: Instances;
  readonly reservations: Reservations;
  readonly placementGroups: PlacementGroups;
  readonly shifts: ZonalShifts;
  readonly statusChecks: StatusChecks;
  readonly #given: Catalog | undefined;
  #priced = new Map<string, Catalog['instanceTypes'][number]>();

  constructor(
    readonly api: Api,
    { clusterName, log, catalog, parameterRoot }: AccountOptions,
  ) {
    this.clusterName = clusterName;
    this.log = log;
    this.#given = catalog;
    this.regional = new RegionalCatalog(api, log);
    this.lookup = new Lookup(api, clusterName);
    this.images = new ImageLookup(api, this.lookup, parameterRoot);
    this.snapshots = new Snapshots(api, log);
    this.profiles = new InstanceProfiles(api, clusterName, log);
    this.templates = new LaunchTemplates(api, clusterName);
    this.instances = new Instances(api, clusterName, (offering) => this.#priceOf(offering));
    this.reservations = new Reservations(api, this.instances, log);
    this.placementGroups = new PlacementGroups(api, log);
    this.shifts = new ZonalShifts(api, this.lookup, log);
    this.statusChecks = new StatusChecks(api, this.instances, this.shifts, log);
  }

  /** The same for every cluster of the account and region. */
  async regionalCatalog(signal: AbortSignal): Promise<Catalog> {
    return withZoneIds(this.api, this.#given ?? (await this.regional.catalog(signal)), signal);
  }

  async catalog(signal: AbortSignal): Promise<Catalog> {
    const catalog = await this.regionalCatalog(signal);
    const instanceTypes = await this.#inCluster(catalog.instanceTypes, signal);
    this.#priced = new Map(instanceTypes.map((type) => [type.name, type]));
    return { ...catalog, instanceTypes };
  }

  /** The catalog's types, with no wait for prices. */
  async types(signal: AbortSignal): Promise<Shape[]> {
    const types = this.#given?.instanceTypes ?? (await this.regional.types(signal)).map(({ shape }) => shape);
    return this.#inCluster<Shape>(types, signal);
  }

  async #inCluster<Type extends Shape>(types: Type[], signal: AbortSignal): Promise<Type[]> {
    return (await this.lookup.cluster(signal)).isIpv6 ? types.map(onIpv6) : types;
  }

  #priceOf(offering: Omit<Offering, 'price'>): number | undefined {
    const type = this.#priced.get(offering.instanceType);
    return type && priceOf(type, offering);
  }
}
