// The cluster's instances, as EC2 lists them and as this process knows them to be while that listing lags.
import type { Filter, Instance } from '@aws-sdk/client-ec2';
import type { Offering } from '../../../crds/index.js';
import type { Fate, Machine } from '../cloud.js';
import { type Api, codeOf } from './api.js';
import { batched, Bucket } from './pacing.js';
import { droppedKeys, readTags, tagFilter, tagKeys, tagList, type Tags, userTags } from './tags.js';

/** For this long a machine that was launched counts as running, whether or not EC2 lists it. */
const rememberMs = 5 * 60_000;
/** For this long after a launch may have happened unseen, an empty answer proves nothing. */
export const doubtMs = 2 * 60_000;

/** A listing of a thousand instances is 10 MB, so polls share one for this long. */
const pollMs = 30_000;

export const providerIDOf = (zone: string, id: string): string => `aws:///${zone}/${id}`;
export const idOf = (providerID = ''): string | undefined =>
  /^aws:\/\/\/[^/]*\/(i-\w+)$/.exec(providerID)?.[1];

type Batch<T> = (key: string, signal: AbortSignal) => Promise<T>;
type PriceOf = (offering: Omit<Offering, 'price'>) => number | undefined;

interface News {
  readonly machine?: Machine;
  readonly fate?: Machine['state'] | 'gone';
  /** This process ended or released it. */
  readonly wasLetGo?: boolean;
}

interface ReservedInstance {
  readonly id: string;
  readonly reservation: string;
  readonly isBlock: boolean;
  readonly isInterrupted: boolean;
}

const keyAdvice =
  " The usual cause is a KMS key that the operator's role may not use, be it a disk's kmsKeyID or the account's default key for EBS. Give the stack that key as KmsKeyArns.";

/** When a plain reservation ends, EC2 takes its id off the instance. */
const reservationOf = ({ CapacityReservationId, InstanceLifecycle, Tags }: Instance): string | undefined =>
  (CapacityReservationId ?? InstanceLifecycle) ? readTags(Tags)[tagKeys.reservation] : undefined;

export class Instances {
  readonly #api: Api;
  readonly #cluster: string;
  readonly #priceOf: PriceOf;
  readonly #byClaim: Batch<Instance[]>;
  readonly #byId: Batch<Instance[]>;
  readonly #anyById: Batch<Instance[]>;
  readonly #end: Batch<unknown>;
  /** By id: what this process did, which outranks EC2's word for a while. */
  readonly #recent = new Map<string, News & { until: number }>();
  /** By claim: until when a launch may exist unseen. */
  readonly #doubts = new Map<string, number>();
  /** An earlier process may have launched anything up to the moment when this one began to ask. */
  #startDoubt: number | undefined;
  #listing: { until: number; instances: Instance[] } | undefined;

  constructor(api: Api, cluster: string, priceOf: PriceOf) {
    this.#api = api;
    this.#cluster = cluster;
    this.#priceOf = priceOf;
    this.#byClaim = batched(api.clock, (claims, signal) =>
      this.#describe(tagFilter(tagKeys.claim, ...claims), signal),
    );
    // As a filter, an unknown id is left out. As InstanceIds, it would fail the call.
    this.#byId = batched(api.clock, (Values, signal) =>
      this.#describe({ Name: 'instance-id', Values }, signal),
    );
    this.#anyById = batched(api.clock, (Values, signal) =>
      this.#describeAny([{ Name: 'instance-id', Values }], signal),
    );
    const endings = new Bucket({ burst: 800, perSecond: 16 }, api.clock);
    this.#end = batched(api.clock, async (InstanceIds, signal) => {
      await endings.take(InstanceIds.length, signal);
      return api.call('ec2:TerminateInstances', { InstanceIds }, signal);
    });
  }

  noteLaunched(machine: Machine): void {
    const id = idOf(machine.providerID) ?? '';
    this.#note(id, { machine });
    this.#doubts.set(machine.claim, 0);
  }

  /** A launch ended, with or without a clear answer. A clear one does not settle an earlier doubt. */
  noteNoMachine(claim: string, isCertain: boolean): void {
    const until = isCertain ? (this.#doubts.get(claim) ?? 0) : this.#api.clock.monotonic() + doubtMs;
    this.#doubts.set(claim, until);
  }

  isInDoubt(claim = ''): boolean {
    const now = this.#api.clock.monotonic();
    this.#startDoubt ??= now + doubtMs;
    return now < (this.#doubts.get(claim) ?? this.#startDoubt);
  }

  async find(claim: string, signal: AbortSignal, mustBeSure: boolean): Promise<Machine | undefined> {
    const isInDoubt = this.isInDoubt(claim);
    const seen = (await this.#byClaim(claim, signal)).filter(
      ({ Tags }) => readTags(Tags)[tagKeys.claim] === claim,
    );
    const machines = this.#machines(seen).filter((machine) => machine.claim === claim);
    if (seen.length + machines.length === 0 && mustBeSure && isInDoubt)
      throw new Error(
        `EC2 lists no instance for ${claim}, but may not show a new one yet. It will be asked again.`,
      );
    return machines.find(({ state }) => state !== 'terminating') ?? machines[0];
  }

  async list(signal: AbortSignal, purpose?: 'poll'): Promise<Machine[]> {
    return this.#machines(await this.#listed(signal, purpose));
  }

  /** Those that hold a slot of the reservation that they were launched into. */
  async inReservations(signal: AbortSignal, purpose?: 'poll'): Promise<ReservedInstance[]> {
    const all = await (purpose
      ? this.#listed(signal, purpose)
      : this.#describe(tagFilter(tagKeys.reservation, '*'), signal));
    return all.flatMap((instance) => {
      const { InstanceId: id = '', InstanceLifecycle, State, Tags } = instance;
      const reservation = reservationOf(instance);
      if (!reservation || !/^(pending|running)$/.test(State?.Name ?? '')) return [];
      const isInterrupted = tagKeys.interrupted in readTags(Tags);
      return { id, reservation, isBlock: InstanceLifecycle === 'capacity-block', isInterrupted };
    });
  }

  async fateOf(providerID: string, signal: AbortSignal): Promise<Fate | undefined> {
    const id = idOf(providerID);
    // What this process has ended or released may be listed as running for a while.
    if (!id || this.#recent.get(id)?.wasLetGo) return undefined;
    const instance = (await this.#anyById(id, signal)).find(({ InstanceId }) => InstanceId === id);
    if (!instance) return undefined;
    const { State, StateReason: { Code = '', Message = Code } = {}, Tags } = instance;
    if (/^(shutting-down|terminated)$/.test(State?.Name ?? '')) {
      const advice = /KMS|^Client\.InternalError/.test(Code) ? keyAdvice : '';
      const message = `EC2 says: ${Message.replace(/\.$/, '')}.${advice}`;
      return Code ? { type: 'ended', message, isCloudFault: Code.startsWith('Server.') } : undefined;
    }
    const tags = readTags(Tags);
    const isInCluster = tags[tagKeys.cluster] === this.#cluster;
    if (isInCluster && tagKeys.claim in tags) return { type: 'running' };
    const tag = isInCluster ? tagKeys.claim : `${tagKeys.cluster}=${this.#cluster}`;
    return {
      type: 'unmarked',
      message: `The instance ${id} still runs, and has lost its tag ${tag}, so poolwright no longer manages it. Put the tag back, or end the instance.`,
    };
  }

  async terminate(providerID: string, signal: AbortSignal): Promise<void> {
    const { id, instance } = (await this.#ours(idOf(providerID), signal)) ?? {};
    if (!id || instance?.State?.Name === 'shutting-down') return;
    try {
      await this.#end(id, signal).catch((error: unknown) => {
        // One bad id fails its whole batch.
        if (!/^(InvalidInstanceID|OperationNotPermitted|UnauthorizedOperation)/.test(codeOf(error)))
          throw error;
        return this.#api.call('ec2:TerminateInstances', { InstanceIds: [id] }, signal);
      });
    } catch (error) {
      if (codeOf(error) !== 'InvalidInstanceID.NotFound' || this.#recent.get(id)?.machine) throw error;
      return;
    }
    this.#note(id, { fate: 'terminating', wasLetGo: true });
  }

  async release(providerID: string, signal: AbortSignal): Promise<void> {
    const { id } = (await this.#ours(idOf(providerID), signal)) ?? {};
    if (!id) return;
    const Tags = Object.values(tagKeys).map((Key) => ({ Key }));
    await this.#api.call('ec2:DeleteTags', { Resources: [id], Tags }, signal);
    const claim = this.#recent.get(id)?.machine?.claim;
    if (claim) this.#doubts.set(claim, 0);
    this.#note(id, { fate: 'gone', wasLetGo: true });
  }

  async retag(providerID: string, tags: Tags, signal: AbortSignal): Promise<void> {
    const { id, instance } = (await this.#ours(idOf(providerID), signal)) ?? {};
    if (!id) return;
    if (!instance) throw new Error(`EC2 does not show the tags of ${id} yet. It will be asked again.`);
    // Deletions first: the marks that tell of them are replaced next.
    const dropped = droppedKeys(readTags(instance.Tags), tags).map((Key) => ({ Key }));
    if (dropped.length > 0)
      await this.#api.call('ec2:DeleteTags', { Resources: [id], Tags: dropped }, signal);
    await this.#api.call('ec2:CreateTags', { Resources: [id], Tags: tagList(userTags(tags)) }, signal);
  }

  /** Gives false for an instance that is not, or no longer, ours. */
  async interrupt(id: string, reason: string, signal: AbortSignal): Promise<boolean> {
    const ours = await this.#ours(id, signal);
    if (!ours) return false;
    if (ours.instance?.State?.Name === 'shutting-down' || this.#recent.get(id)?.fate === 'terminating')
      return true;
    this.#note(id, { fate: 'interrupted' });
    await this.#api.call(
      'ec2:CreateTags',
      { Resources: [id], Tags: tagList({ [tagKeys.interrupted]: reason }) },
      signal,
    );
    return true;
  }

  async #ours(
    id: string | undefined,
    signal: AbortSignal,
  ): Promise<{ id: string; instance?: Instance } | undefined> {
    if (!id) return undefined;
    const instance = (await this.#byId(id, signal)).find(({ InstanceId }) => InstanceId === id);
    const recent = this.#recent.get(id);
    if (recent?.fate === 'gone' || instance?.State?.Name === 'terminated') return undefined;
    return (instance ?? recent?.machine) && { id, instance };
  }

  async #listed(signal: AbortSignal, purpose?: 'poll'): Promise<Instance[]> {
    const now = this.#api.clock.monotonic();
    if (purpose && this.#listing && now < this.#listing.until) return this.#listing.instances;
    const all = await this.#describe(tagFilter(tagKeys.claim, '*'), signal);
    // Interfaces and disks are most of an instance's description, and are not kept.
    const instances = all.map((it) => ({
      ...it,
      NetworkInterfaces: undefined,
      BlockDeviceMappings: undefined,
    }));
    this.#listing = { until: now + pollMs, instances };
    return instances;
  }

  /** Terminated ones too: to see one is the quickest proof that it is gone. */
  async #describe(filter: Filter, signal: AbortSignal): Promise<Instance[]> {
    const now = this.#api.clock.monotonic();
    for (const [id, { until }] of this.#recent) if (until <= now) this.#recent.delete(id);
    if (!this.isInDoubt())
      for (const [claim, until] of this.#doubts) if (until <= now) this.#doubts.delete(claim);
    return this.#describeAny([tagFilter(tagKeys.cluster, this.#cluster), filter], signal);
  }

  async #describeAny(Filters: Filter[], signal: AbortSignal): Promise<Instance[]> {
    return (await this.#api.pages('ec2:DescribeInstances', { Filters, MaxResults: 1000 }, signal))
      .flatMap((page) => page.Reservations ?? [])
      .flatMap((reservation) => reservation.Instances ?? []);
  }

  #note(id: string, news: News): void {
    this.#recent.set(id, {
      ...this.#recent.get(id),
      ...news,
      until: this.#api.clock.monotonic() + rememberMs,
    });
  }

  #machines(seen: readonly Instance[]): Machine[] {
    const machines = new Map<string, Machine>();
    for (const instance of seen) {
      const id = instance.InstanceId ?? '';
      if (instance.State?.Name !== 'terminated') machines.set(id, this.#read(instance));
      else if (this.#recent.has(id) && this.#recent.get(id)?.fate !== 'gone')
        this.#note(id, { fate: 'gone' });
    }
    for (const [id, { machine: launched, fate }] of this.#recent) {
      const listed = machines.get(id);
      const machine = launched ?? listed;
      if (!machine || fate === 'gone') machines.delete(id);
      else
        machines.set(id, {
          ...machine,
          state: listed?.state === 'terminating' ? listed.state : (fate ?? listed?.state ?? 'running'),
        });
    }
    return [...machines.values()];
  }

  #read(instance: Instance): Machine {
    const { InstanceId = '', InstanceType, InstanceLifecycle, Placement, LaunchTime, State, Tags } = instance;
    const reservation = reservationOf(instance);
    const tags = readTags(Tags);
    const zone = Placement?.AvailabilityZone ?? '';
    const bought = {
      instanceType: InstanceType ?? '',
      zone,
      capacityType: reservation ? 'reserved' : InstanceLifecycle === 'spot' ? 'spot' : 'on-demand',
    };
    const isLost = tagKeys.interrupted in tags || State?.Name === 'stopping' || State?.Name === 'stopped';
    return {
      providerID: providerIDOf(zone, InstanceId),
      claim: tags[tagKeys.claim] ?? '',
      offering: { ...bought, price: this.#priceOf(bought) ?? Number(tags[tagKeys.price]) },
      ...(reservation && { reservation }),
      launchedAt: LaunchTime?.getTime() ?? this.#api.clock.now(),
      state: State?.Name === 'shutting-down' ? 'terminating' : isLost ? 'interrupted' : 'running',
    };
  }
}
