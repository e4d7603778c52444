// The zones that Application Recovery Controller has moved the cluster's traffic away from.
import type { ZonalShiftInResource } from '@aws-sdk/client-arc-zonal-shift';
import type { Logger } from '../../sdk/index.js';
import type { Api } from './api.js';
import type { Lookup } from './lookup.js';
import { OptionalFeature } from './optional.js';

interface Shift {
  readonly zoneId: string;
  /** One that AWS began itself has no set end. */
  readonly until: number;
}

export class ZonalShifts {
  readonly #api: Api;
  readonly #lookup: Lookup;
  readonly #shifts: OptionalFeature<Shift[]>;

  constructor(api: Api, lookup: Lookup, log: Logger) {
    this.#api = api;
    this.#lookup = lookup;
    this.#shifts = new OptionalFeature('zonal shifts are ignored', 20_000, { clock: api.clock, log });
  }

  /** Asks only in a cluster that has zonal shift turned on. Gives a warning if it could not. */
  async refresh(signal: AbortSignal): Promise<string | undefined> {
    const { hasZonalShift, arn: resourceIdentifier } = await this.#lookup.cluster(signal);
    const { warning } = await this.#shifts.get('', async () => {
      if (!hasZonalShift) return [];
      const answer = await this.#api.call(
        'arc-zonal-shift:GetManagedResource',
        { resourceIdentifier },
        signal,
      );
      const all: Partial<ZonalShiftInResource>[] = [
        ...(answer.zonalShifts ?? []),
        ...(answer.autoshifts ?? []),
      ];
      return all
        .filter(({ appliedStatus }) => appliedStatus === 'APPLIED')
        .map(({ awayFrom = '', expiryTime }) => ({
          zoneId: awayFrom,
          until: expiryTime?.getTime() ?? Infinity,
        }));
    });
    return warning;
  }

  /** As of the last refresh. A shift names its zone by id. */
  isShifted(zoneId: string | undefined): boolean {
    const now = this.#api.clock.now();
    return this.#shifts.last().value?.some((it) => it.zoneId === zoneId && it.until > now) ?? false;
  }
}
