// EC2's own word on a machine: a status check that fails, or maintenance that is due. It needs no queue.
import type { InstanceStatus, InstanceStatusSummary } from '@aws-sdk/client-ec2';
import type { Logger } from '../../sdk/index.js';
import type { Machine } from '../cloud.js';
import type { Api } from './api.js';
import { idOf, type Instances } from './instances.js';
import { OptionalFeature } from './optional.js';
import type { ZonalShifts } from './zonal-shift.js';

/** A reboot fails the checks for a moment. */
const impairedMs = 120_000;
/** A machine that does not boot is a failed launch, which must count against its template. */
const bootMs = 30 * 60_000;
/** Beyond this share, as for nodes that are not Ready, the fault is not the machines'. */
const mostImpaired = 0.2;

/** Maintenance is announced weeks ahead, often for many machines. Until its last day, this share goes at a time. */
const early = { ms: 24 * 60 * 60_000, share: 0.1 };

/** The filters of one call must all hold, so each has its own. */
const filters = [
  { Name: 'instance-status.status', Values: ['impaired'] },
  { Name: 'system-status.status', Values: ['impaired'] },
  {
    Name: 'event.code',
    Values: [
      'instance-reboot',
      'instance-retirement',
      'instance-stop',
      'system-maintenance',
      'system-reboot',
    ],
  },
];

export class StatusChecks {
  readonly #api: Api;
  readonly #instances: Instances;
  readonly #shifts: ZonalShifts;
  readonly #log: Logger;
  readonly #polled: OptionalFeature<void>;

  constructor(api: Api, instances: Instances, shifts: ZonalShifts, log: Logger) {
    this.#api = api;
    this.#instances = instances;
    this.#shifts = shifts;
    this.#log = log;
    this.#polled = new OptionalFeature("EC2's status checks are ignored", 0, { clock: api.clock, log });
  }

  get warning(): string | undefined {
    return this.#polled.last().warning;
  }

  /** Gives notice to each machine that has to go, so that it is replaced as an interrupted one is. */
  async poll(signal: AbortSignal): Promise<void> {
    await this.#polled.get('', async () => {
      const statuses = new Map<string | undefined, InstanceStatus>();
      for (const filter of filters)
        for (const page of await this.#api.pages(
          'ec2:DescribeInstanceStatus',
          { Filters: [filter], MaxResults: 1000 },
          signal,
        ))
          for (const status of page.InstanceStatuses ?? []) statuses.set(status.InstanceId, status);
      if (statuses.size === 0) return;
      const machines = await this.#instances.list(signal, 'poll');
      for (const [id, reason] of this.#notices(machines, statuses)) {
        await this.#instances.interrupt(id, reason, signal);
        this.#log.info({ instances: [id], reason }, 'AWS gave notice');
      }
    });
  }

  #notices(
    machines: readonly Machine[],
    statuses: ReadonlyMap<string | undefined, InstanceStatus>,
  ): [string, string][] {
    const now = this.#api.clock.now();
    const hasLongFailed = ({ Status, Details = [] }: InstanceStatusSummary = {}): boolean =>
      Status === 'impaired' &&
      Details.some(({ ImpairedSince }) => now - (ImpairedSince?.getTime() ?? now) >= impairedMs);
    const reported = machines.flatMap((machine) => {
      const status = statuses.get(idOf(machine.providerID));
      return status ? { ...machine, status } : [];
    });
    const impaired = reported.filter(({ status }) =>
      [status.SystemStatus, status.InstanceStatus].some((it) => it?.Status === 'impaired'),
    );
    const areTooMany = impaired.length > Math.ceil(machines.length * mostImpaired);
    if (areTooMany)
      this.#log.warn(
        { impaired: impaired.length },
        'So many machines fail their checks that none is replaced',
      );
    let mayGoEarly =
      Math.ceil(machines.length * early.share) -
      machines.filter(({ state }) => state === 'interrupted').length;
    return reported.flatMap(({ state, launchedAt, status }): [string, string][] => {
      const { InstanceId: id = '', Events = [] } = status;
      if (state !== 'running' || this.#shifts.isShifted(status.AvailabilityZoneId)) return [];
      // EC2 goes on listing an event that is over, and marks that in its description.
      const due = Events.filter(({ Description = '' }) => !/^\[(Completed|Cancel)/.test(Description));
      const isSoon = due.some(({ NotBefore }) => (NotBefore?.getTime() ?? now) - now < early.ms);
      if (isSoon || (due.length > 0 && mayGoEarly-- > 0)) return [[id, 'Maintenance']];
      const hasFailed =
        hasLongFailed(status.SystemStatus) ||
        (hasLongFailed(status.InstanceStatus) && now - launchedAt >= bootMs);
      return hasFailed && !areTooMany ? [[id, 'StatusCheck']] : [];
    });
  }
}
