// Capacity reservations and capacity blocks.
import type { CapacityReservation } from '@aws-sdk/client-ec2';
import type { Reservation, TemplateSpec } from '../../../crds/index.js';
import type { Logger } from '../../sdk/index.js';
import type { Api } from './api.js';
import type { Instances } from './instances.js';
import { OptionalFeature } from './optional.js';
import { type AwsSettings, isRelease, settingsOf } from './settings.js';
import { tagFilters } from './tags.js';

/** Each is launched into in its own way. */
export type ReservationKind = 'plain' | 'block' | 'interruptible';

export interface UsableReservation extends Reservation {
  readonly kind: ReservationKind;
  readonly platform?: string;
  /** The name of the placement group that it lies in. */
  readonly group?: string;
}

/** EC2 starts to end a block's machines 30 minutes before its end. The drain gets ten more. */
const blockNoticeMs = 40 * 60_000;
const freshMs = 20_000;

type Selector = NonNullable<AwsSettings['capacityReservations']>[number];

export class Reservations {
  readonly #api: Api;
  readonly #instances: Instances;
  readonly #selected: OptionalFeature<UsableReservation[][]>;
  readonly #ending: OptionalFeature<void>;

  constructor(api: Api, instances: Instances, log: Logger) {
    const around = { clock: api.clock, log };
    this.#api = api;
    this.#instances = instances;
    this.#selected = new OptionalFeature('no reservation is used', freshMs, around);
    this.#ending = new OptionalFeature('no capacity block is drained before its end', 0, around);
  }

  /** In order of id. */
  async of(
    template: TemplateSpec,
    zones: readonly string[],
    signal: AbortSignal,
  ): Promise<{ reservations: UsableReservation[]; warnings: string[] }> {
    const {
      capacityReservations: selectors = [],
      tenancy = 'default',
      placementGroup,
    } = settingsOf(template);
    if (selectors.length === 0) return { reservations: [], warnings: [] };
    const { value: bySelector = [], warning } = await this.#selected.get(
      JSON.stringify([selectors, tenancy]),
      () => this.#select(selectors, tenancy, signal),
    );
    // An image of the user's own may be billed as another platform. A group's name is not known from its id.
    const suits = ({ zone, platform, group }: UsableReservation): boolean =>
      zones.includes(zone) &&
      (platform === 'Linux/UNIX' || !isRelease(template)) &&
      (group === undefined || (placementGroup !== undefined && (placementGroup.name ?? group) === group));
    const inZones = bySelector.map((all) => all.filter(suits));
    const unmatched = inZones.flatMap((all, index) =>
      all.length > 0
        ? []
        : `aws.capacityReservations[${index}] matches none that is active for Linux, with the template's tenancy and placement group and in its zones; correct or remove it`,
    );
    const reservations = [...new Map(inZones.flat().map((it) => [it.id, it])).values()];
    return {
      reservations: reservations.sort((a, b) => (a.id < b.id ? -1 : 1)),
      warnings: [warning ?? [], unmatched].flat(),
    };
  }

  async #select(
    selectors: readonly Selector[],
    tenancy: string,
    signal: AbortSignal,
  ): Promise<UsableReservation[][]> {
    const found: CapacityReservation[][] = [];
    for (const { id, tags, ownerID, instanceMatchCriteria } of selectors) {
      const filters = [
        ...tagFilters(tags),
        ...(ownerID ? [{ Name: 'owner-id', Values: [ownerID] }] : []),
        ...(instanceMatchCriteria
          ? [{ Name: 'instance-match-criteria', Values: [instanceMatchCriteria] }]
          : []),
      ];
      // Asked for by its id, one that is gone would fail the call.
      const all = await this.#active(filters, signal);
      found.push(all.filter((it) => id === undefined || it.CapacityReservationId === id));
    }
    const inUse = found.flat().length > 0 ? await this.#instances.inReservations(signal) : [];
    return found.map((all) =>
      all
        .filter((it) => (it.Tenancy ?? 'default') === tenancy && !it.InstancePlatform?.includes('Windows'))
        .filter((it) => !it.OutpostArn && !this.#isEnding(it))
        .map((it) => ({
          id: it.CapacityReservationId ?? '',
          instanceType: it.InstanceType ?? '',
          zone: it.AvailabilityZone ?? '',
          available: it.AvailableInstanceCount ?? 0,
          inUse: inUse.filter(({ reservation }) => reservation === it.CapacityReservationId).length,
          platform: it.InstancePlatform,
          group: it.PlacementGroupArn?.split('placement-group/')[1],
          kind:
            it.ReservationType === 'capacity-block' ? 'block' : it.Interruptible ? 'interruptible' : 'plain',
        })),
    );
  }

  /** Gives notice to the machines of each block that is about to end, whether or not a template still selects it. */
  async drainEndingBlocks(signal: AbortSignal): Promise<void> {
    await this.#ending.get('', async () => {
      const inBlocks = (await this.#instances.inReservations(signal, 'poll')).filter(
        ({ isBlock }) => isBlock,
      );
      if (inBlocks.length === 0) return;
      const lasting = (await this.#active([], signal)).filter((it) => !this.#isEnding(it));
      for (const { id, reservation, isInterrupted } of inBlocks)
        if (!isInterrupted && !lasting.some((it) => it.CapacityReservationId === reservation))
          await this.#instances.interrupt(id, 'CapacityBlockEnding', signal);
    });
  }

  #isEnding({ ReservationType, EndDate }: CapacityReservation): boolean {
    const left = (EndDate?.getTime() ?? Infinity) - this.#api.clock.now();
    return left <= (ReservationType === 'capacity-block' ? blockNoticeMs : 0);
  }

  async #active(
    filters: { Name: string; Values: string[] }[],
    signal: AbortSignal,
  ): Promise<CapacityReservation[]> {
    const request = { Filters: [{ Name: 'state', Values: ['active'] }, ...filters], MaxResults: 1000 };
    const pages = await this.#api.pages('ec2:DescribeCapacityReservations', request, signal);
    return pages.flatMap((page) => page.CapacityReservations ?? []);
  }
}
