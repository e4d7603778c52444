// The placement group of a template, and what it leaves of its types and zones.
import type { Logger } from '../../sdk/index.js';
import type { Api } from './api.js';
import { type Answer, OptionalFeature } from './optional.js';
import { type AwsSettings, reject } from './settings.js';

export interface PlacementGroup {
  readonly name: string;
  readonly strategy: string;
  /** Where the instances of a cluster group run, whoever owns them. Absent while it has none. */
  readonly zone?: string;
}

export class PlacementGroups {
  readonly #api: Api;
  readonly #groups: OptionalFeature<PlacementGroup>;

  constructor(api: Api, log: Logger) {
    this.#api = api;
    const without = 'launches into the placement group may pick types and zones that it refuses';
    this.#groups = new OptionalFeature(without, 60_000, { clock: api.clock, log });
  }

  /** Throws TemplateRejected. */
  async of({ placementGroup: wanted }: AwsSettings, signal: AbortSignal): Promise<Answer<PlacementGroup>> {
    if (!wanted) return {};
    return this.#groups.get(JSON.stringify(wanted), async () => {
      const refuse = (cause: string, fix: string): never =>
        reject(['aws', 'placementGroup'], `aws.placementGroup: ${cause}`, fix);
      // Asked for by its name or id, one that is gone would fail the call.
      const Filters = [{ Name: 'state', Values: ['available'] }];
      const { PlacementGroups: all = [] } = await this.#api.call(
        'ec2:DescribePlacementGroups',
        { Filters },
        signal,
      );
      const found =
        all.find(({ GroupId, GroupName }) =>
          wanted.id ? GroupId === wanted.id : GroupName === wanted.name,
        ) ?? refuse(`there is none in ${this.#api.region} with that name or id`, 'correct it');
      const { GroupName: name = '', Strategy: strategy = '', PartitionCount = 0 } = found;
      if ((wanted.partition ?? 0) > PartitionCount)
        refuse(
          `the ${strategy} group ${name} has ${PartitionCount} partitions`,
          'correct or remove partition',
        );
      return { name, strategy, zone: strategy === 'cluster' ? await this.#zoneOf(name, signal) : undefined };
    });
  }

  async #zoneOf(name: string, signal: AbortSignal): Promise<string | undefined> {
    const Filters = [
      { Name: 'placement-group-name', Values: [name] },
      { Name: 'instance-state-name', Values: ['pending', 'running'] },
    ];
    const pages = await this.#api.pages('ec2:DescribeInstances', { Filters, MaxResults: 1000 }, signal);
    return pages.flatMap((page) => page.Reservations ?? [])[0]?.Instances?.[0]?.Placement?.AvailabilityZone;
  }
}

/**
 * A cluster group lies in one zone, and takes that of its first instance. Launches that race for an empty one must
 * agree, so it is then the zone of a reservation, or else the first.
 */
export function zonesWithin(
  group: PlacementGroup | undefined,
  zones: readonly string[],
  reserved: readonly { readonly zone: string }[],
): string[] {
  if (group?.strategy !== 'cluster') return [...zones];
  const zone = group.zone ?? reserved[0]?.zone ?? zones[0] ?? '';
  if (!zones.includes(zone))
    reject(
      ['aws', 'subnets'],
      `the placement group ${group.name} lies in ${zone}, where aws.subnets has none`,
      'add one',
    );
  return [zone];
}
