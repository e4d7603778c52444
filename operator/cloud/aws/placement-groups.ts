// The placement group of a template, and what it leaves of its types and zones.
import type { Logger } from '../../sdk/index.js';
import type { LaunchResult } from '../cloud.js';
import type { Api } from './api.js';
import { type Answer, OptionalFeature } from './optional.js';
import { type AwsSettings, reject } from './settings.js';

export interface PlacementGroup {
  readonly name: string;
  readonly strategy: string;
  /** Where the instances of a cluster group run, whoever owns them. Absent while it has none. */
  readonly zone?: string;
}

/** For this long, the last answer about a group may lack its first machine. */
const unlistedMs = 5 * 60_000;

export class PlacementGroups {
  readonly #api: Api;
  readonly #groups: OptionalFeature<PlacementGroup>;
  /** By name, the last launch into a cluster group that looked empty. It gives the zone that the group has since. */
  readonly #firsts = new Map<string, Promise<{ zone: string; until: number } | undefined>>();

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

  /** A cluster group takes the zone of its first machine, so launches into an empty one go one at a time. */
  async launch(
    settings: AwsSettings,
    launchIn: (zone?: string) => Promise<LaunchResult>,
    signal: AbortSignal,
  ): Promise<LaunchResult> {
    const { value: group } = await this.of(settings, signal);
    if (group?.strategy !== 'cluster' || group.zone !== undefined) return launchIn(group?.zone);
    const { clock } = this.#api;
    const before = Promise.resolve(this.#firsts.get(group.name)).then((it) =>
      it && clock.monotonic() < it.until ? it : undefined,
    );
    const result = before.then((known) => launchIn(known?.zone));
    const after = async (): Promise<{ zone: string; until: number } | undefined> => {
      const known = await before;
      if (known) return known;
      const { machine } = await result.catch(() => ({ machine: undefined }));
      return machine && { zone: machine.offering.zone, until: clock.monotonic() + unlistedMs };
    };
    this.#firsts.set(group.name, after());
    return result;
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

/** A cluster group lies in one zone. While it is empty, only a reservation says which. */
export function zonesWithin(
  group: PlacementGroup | undefined,
  zones: readonly string[],
  reserved: readonly { readonly zone: string }[],
): string[] {
  if (group?.strategy !== 'cluster') return [...zones];
  const zone = group.zone ?? reserved[0]?.zone;
  if (zone === undefined) return [...zones];
  if (!zones.includes(zone))
    reject(
      ['aws', 'subnets'],
      `the placement group ${group.name} lies in ${zone}, where aws.subnets has none`,
      'add one',
    );
  return [zone];
}
