// Which launch options the cloud cannot serve for now, and why.
import { labels, offeringKey, type Exclusion } from '../../../crds/index.js';
import type { DeepReadonly } from '../../../crds/kubernetes.js';
import { matches } from '../../snapshot/selectors.js';
import type { FleetView } from '../fleet/index.js';
import { freeSlotsOf } from '../fleet/reservations.js';
import type { LaunchOptions } from '../options/index.js';
import type { OptionSet } from '../options/option-set.js';
import type { Refusal } from '../scheduling/filters/refusal.js';
import type { LaunchOption } from '../scheduling/launch-option.js';

const soldOut = (message: string, fix: string): Refusal => ({ reason: 'SoldOut', message, fix });

const allSoldOut = soldOut(
  'every offering that suits it is sold out',
  'wait a few minutes, or allow more types and zones',
);

export const fullReservation = (key: string): Refusal =>
  soldOut(`the reservation ${key} is full`, 'reserve more, or allow another capacity type');

export class Supply {
  /** Before this pass's launches, by reservation. */
  readonly freeSlots: Readonly<Record<string, number>>;
  readonly #view: FleetView;
  readonly #launchOptions: LaunchOptions;
  readonly #exclusions: DeepReadonly<(Exclusion & { fix: string })[]>;
  #available: OptionSet | undefined;

  constructor(view: FleetView, launchOptions: LaunchOptions) {
    const { fleet, decisions } = view;
    const only = (key: string, value = ''): Exclusion['requirements'][number] => ({
      key,
      operator: 'In',
      values: [value],
    });
    this.#view = view;
    this.#launchOptions = launchOptions;
    this.freeSlots = freeSlotsOf(fleet);
    this.#exclusions = [
      ...fleet.shiftedZones.map((zone) => ({
        requirements: [only(labels.zone, zone)],
        message: `a zonal shift has moved traffic away from ${zone}`,
        fix: 'wait for its end, or let the pod run in another zone',
      })),
      // What the cloud says of a template holds for the revision that is built from it, and for no earlier one.
      ...[...fleet.pools.values()].flatMap(({ name, committed, supply }) =>
        (supply.exclusions ?? []).map(({ requirements, message }) => ({
          requirements: [
            only(labels.pool, name),
            only(labels.templateHash, committed?.hash),
            ...requirements,
          ],
          message,
          fix: 'allow other types, or change the template',
        })),
      ),
      ...(decisions.memory.exclusions ?? []).map(({ requirements, message }) => ({
        requirements,
        message,
        fix: 'mend that, or wait for the next try',
      })),
    ];
  }

  /** Why the option cannot be had. */
  refusalOf({ offering, labels: planned, reservation }: LaunchOption): Refusal | undefined {
    const excluded = this.#exclusions.find(({ requirements }) => matches(requirements, planned));
    if (excluded) return soldOut(excluded.message, excluded.fix);
    if (reservation !== undefined && this.freeSlots[reservation]! < 1) return fullReservation(reservation);
    return offeringKey(offering) in this.#view.decisions.memory.soldOut ? allSoldOut : undefined;
  }

  /** The options that can be had. */
  get available(): OptionSet {
    this.#available ??= this.#launchOptions.where(
      JSON.stringify([
        'available',
        Object.keys(this.#view.decisions.memory.soldOut).sort(),
        Object.keys(this.freeSlots).filter((key) => this.freeSlots[key]! < 1),
        this.#exclusions.map(({ requirements }) => requirements),
      ]),
      (option) => !this.refusalOf(option),
    );
    return this.#available;
  }
}
