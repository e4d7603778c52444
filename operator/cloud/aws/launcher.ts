// From a claim's ranked offerings to one instance.
import type { CreateFleetError, CreateFleetRequest, CreateFleetResult } from '@aws-sdk/client-ec2';
import { digest, labels } from '../../../crds/index.js';
import {
  type LaunchRequest,
  type LaunchResult,
  type Machine,
  OfferingsRefused,
  TemplateRejected,
} from '../cloud.js';
import type { Account } from './account.js';
import { AwsError, codeOf } from './api.js';
import { candidatesOf, type Purchase, purchasesOf } from './candidates.js';
import { type Candidate, fleetRequest, named, type Trouble, troubleOf, wordsOf } from './fleet.js';
import { doubtMs, providerIDOf } from './instances.js';
import { Bucket } from './pacing.js';
import { Setbacks } from './setbacks.js';
import { settingsOf } from './settings.js';
import { clusterTags, tagKeys, type Tags, userTags } from './tags.js';

/** Enough for a new instance profile or launch template to become visible. */
export const rounds = 6;

/** These say what cannot be had, and are no fault of the template. */
const shortages: Trouble[] = [
  ...(['capacity', 'unsupported', 'groupFull', 'quota', 'storageQuota'] as const),
  ...(['noSpot', 'account', 'subnetGone', 'groupGone'] as const),
];

export function instanceTags(
  cluster: string,
  request: LaunchRequest,
  { offerings, reservation }: Purchase,
): Tags {
  const pool = request.labels[labels.pool];
  return {
    Name: request.claim,
    ...userTags(request.template.tags),
    ...clusterTags(cluster),
    ...(pool && { [tagKeys.pool]: pool }),
    [tagKeys.claim]: request.claim,
    [tagKeys.price]: String(Math.max(...offerings.map(({ price }) => price))),
    ...(reservation && { [tagKeys.reservation]: reservation.id }),
  };
}

export class Launcher {
  readonly #account: Account;
  /** EC2 meters instances apart from requests. */
  readonly #launches: Bucket;
  /** By launch, the tokens that ended in an error which may pass. */
  readonly #spent = new Map<string, number>();

  constructor(account: Account) {
    this.#account = account;
    this.#launches = new Bucket({ burst: 800, perSecond: 1.6 }, account.api.clock);
  }

  launch(request: LaunchRequest, signal: AbortSignal): Promise<LaunchResult> {
    const launchIn = (zone?: string): Promise<LaunchResult> => this.#launch(request, zone, signal);
    return this.#account.placementGroups.launch(settingsOf(request.template), launchIn, signal);
  }

  async #launch(
    request: LaunchRequest,
    onlyZone: string | undefined,
    signal: AbortSignal,
  ): Promise<LaunchResult> {
    const { instances } = this.#account;
    const setbacks = new Setbacks(request);
    if (onlyZone !== undefined) setbacks.keepToGroup(onlyZone);
    let machine: Machine | undefined;
    let refusal: Error | undefined;
    // Only the same request finds a machine that an earlier try bought. One that is not sent again must be waited for.
    let hasSkipped = false;
    for (const purchase of await purchasesOf(this.#account, request, signal)) {
      if (hasSkipped && (machine = await this.#earlier(request.claim, signal))) break;
      const outcome = await this.#buy(request, purchase, setbacks, signal);
      hasSkipped = outcome === 'skipped';
      // A policy may forbid spot or a reservation, and allow what comes next.
      if (outcome instanceof Error) refusal = outcome;
      else if (outcome !== 'skipped' && (machine = outcome)) break;
    }
    // A reserved offering is sold out only if none of its reservations had room, which is so too when it has none.
    const { soldOut: others, exclusions } = setbacks.result;
    const isBought = ({ instanceType, zone }: Machine['offering']): boolean =>
      machine?.reservation !== undefined &&
      machine.offering.instanceType === instanceType &&
      machine.offering.zone === zone;
    const reserved = request.offerings.filter(({ capacityType }) => capacityType === 'reserved');
    const bought = reserved.findIndex(isBought);
    const soldOut = [
      ...(bought < 0 ? reserved : reserved.slice(0, bought)),
      ...others.filter(({ capacityType }) => capacityType !== 'reserved'),
    ];
    const result = { soldOut, ...(exclusions && { exclusions }) };
    if (machine) {
      instances.noteLaunched(machine);
      return { machine, ...result };
    }
    instances.noteNoMachine(request.claim, true);
    if (refusal && !setbacks.isShort) throw refusal;
    if (soldOut.length === 0 && !exclusions && request.offerings.length > 0)
      throw new TemplateRejected("No image suits the architecture of the pool's machines", {
        path: ['image', 'ids'],
        fix: 'add one to image.ids',
      });
    return result;
  }

  /** One fleet, sent again while its errors may pass. A refusal that may not hold for the next purchase is returned. */
  async #buy(
    request: LaunchRequest,
    purchase: Purchase,
    setbacks: Setbacks,
    signal: AbortSignal,
  ): Promise<Machine | Error | 'skipped' | undefined> {
    const { api, templates, instances, clusterName } = this.#account;
    const { offerings, reservation } = purchase;
    // An earlier release may have begun this launch, so what goes into the token must stay as it is.
    const fleetKey = digest([clusterName, request.token, reservation?.id ?? offerings[0]?.capacityType], 32);
    const firstRound = (this.#spent.get(fleetKey) ?? 0) + 1;
    const lastRound = firstRound + rounds - 1;
    for (let round = firstRound, turn = firstRound; ; round++) {
      const candidates = await candidatesOf(this.#account, request, purchase, setbacks, signal);
      if (candidates.length === 0) return round === firstRound ? 'skipped' : undefined;
      const tags = userTags(request.template.tags);
      await Promise.all(
        candidates.map(({ launchTemplate }) => templates.ensure(launchTemplate.data, tags, signal)),
      );
      const fleet = fleetRequest(candidates, instanceTags(clusterName, request, purchase), reservation);
      // A token follows only a fleet with no instance, so a repeat of this launch replays them up to the same one.
      const answer = await this.#send(fleet, `${fleetKey}-${turn}`, request.claim, signal);
      if ('claim' in answer) return answer;
      if (!answer.wasThrown) turn++;

      const errors = answer.Errors ?? [];
      for (const error of errors) this.#heed(request, error, candidates, setbacks);
      const machine = this.#machineIn(answer, candidates, request.claim);
      if (machine) return { ...machine, ...(reservation && { reservation: reservation.id }) };

      const first = (...troubles: Trouble[]): CreateFleetError | undefined =>
        errors.find((error) => troubles.includes(troubleOf(error)));
      const passing = first('throttled', 'templateMissing', 'profile', 'subnetFull');
      if (passing && round < lastRound) {
        if (troubleOf(passing) !== 'subnetFull') await api.backOff(round - firstRound + 1, signal);
        continue;
      }
      // An offering that cannot take the template says nothing of those that were only sold out.
      const isShort = first(...shortages) !== undefined;
      // The profile of a role is ours, and IAM can take minutes to show it to EC2.
      const unseen = settingsOf(request.template).role === undefined ? undefined : first('profile');
      const rejected = unseen ? undefined : (first('profile') ?? (isShort ? undefined : first('rejected')));
      if (rejected) {
        instances.noteNoMachine(request.claim, true);
        throw new TemplateRejected(`EC2 refused the launch with ${wordsOf(rejected)}`);
      }
      const refused = isShort ? undefined : first('refused');
      if (refused) return refusalOf(refused, candidates);
      const unknown =
        unseen ?? first('throttled', 'templateMissing') ?? (isShort ? undefined : first('other'));
      if (unknown && round < lastRound) {
        await api.backOff(round - firstRound + 1, signal);
        continue;
      }
      // These tokens would only replay their answers, so the next try goes on from here.
      if (unknown) this.#spent.set(fleetKey, turn - 1);
      if (unknown) throw new AwsError('ec2:CreateFleet', unknown.ErrorCode ?? '', unknown.ErrorMessage ?? '');
      if (errors.length === 0) for (const { offering } of candidates) setbacks.soldOut(offering);
      return undefined;
    }
  }

  /** An error that EC2 throws is given as one that it lists, where it means the same. It has used up no token. */
  async #send(
    fleet: CreateFleetRequest,
    ClientToken: string,
    claim: string,
    signal: AbortSignal,
  ): Promise<(CreateFleetResult & { wasThrown?: true }) | Machine> {
    const { api, instances } = this.#account;
    await this.#launches.take(1, signal);
    try {
      return await api.call('ec2:CreateFleet', { ...fleet, ClientToken }, signal);
    } catch (error) {
      const listed = {
        ErrorCode: codeOf(error),
        ErrorMessage: error instanceof AwsError ? error.detail : '',
      };
      if (!['other', 'throttled'].includes(troubleOf(listed))) return { Errors: [listed], wasThrown: true };
      instances.noteNoMachine(claim, false);
      if (listed.ErrorCode !== 'IdempotentParameterMismatch') throw error;
    }
    // The token was used with other subnets or settings, perhaps by an earlier process. Its machine may yet appear.
    return (
      (await this.#earlier(claim, signal)) ??
      this.#send(fleet, digest([ClientToken, fleet], 64), claim, signal)
    );
  }

  /** Waits for as long as EC2 may not yet list a machine of the claim. */
  async #earlier(claim: string, signal: AbortSignal): Promise<Machine | undefined> {
    const { api, instances } = this.#account;
    for (let waited = 0; waited <= doubtMs; waited += 5000) {
      const isLastLook = !instances.isInDoubt(claim);
      const earlier = await instances.find(claim, signal, false);
      if (earlier || isLastLook) return earlier;
      await api.clock.sleep(5000, signal);
    }
    return undefined;
  }

  #heed(
    request: LaunchRequest,
    error: CreateFleetError,
    candidates: readonly Candidate[],
    setbacks: Setbacks,
  ): void {
    const { log, templates, lookup, profiles } = this.#account;
    const trouble = troubleOf(error);
    const affected = named(candidates, error.LaunchTemplateAndOverrides?.Overrides);
    setbacks.heed(error, affected, candidates);
    for (const { subnet, launchTemplate } of affected) {
      if (trouble === 'subnetFull') subnet.freeAddresses = 0;
      if (trouble === 'templateMissing') templates.forget(launchTemplate.name);
    }
    if (trouble === 'subnetGone' || trouble === 'groupGone')
      lookup.forgetPlacement(settingsOf(request.template));
    if (trouble === 'profile') profiles.forget(settingsOf(request.template));
    const fields = { code: error.ErrorCode, error: error.ErrorMessage, offerings: affected.length };
    if (trouble === 'capacity') log.debug(fields, 'EC2 has no capacity for an offering');
    else if (trouble === 'subnetFull')
      log.warn(fields, 'A subnet has no free address. Add one to aws.subnets');
    else log.warn(fields, 'EC2 could not launch an offering');
  }

  #machineIn(
    answer: CreateFleetResult,
    candidates: readonly Candidate[],
    claim: string,
  ): Machine | undefined {
    const launched = answer.Instances?.find(({ InstanceIds }) => InstanceIds?.length);
    const id = launched?.InstanceIds?.[0];
    if (!id) return undefined;
    const [chosen] = named(candidates, {
      InstanceType: launched.InstanceType,
      ...launched.LaunchTemplateAndOverrides?.Overrides,
    });
    if (!chosen) {
      this.#account.instances.noteNoMachine(claim, false);
      throw new Error(`EC2 launched ${id} as none of the offerings. It will be looked up by its tag.`);
    }
    const { offering, subnet, addresses } = chosen;
    // A guess steers to another subnet, and only EC2 says that one is full.
    subnet.freeAddresses = Math.max(1, subnet.freeAddresses - addresses);
    const launchedAt = this.#account.api.clock.now();
    return { providerID: providerIDOf(offering.zone, id), claim, offering, launchedAt, state: 'running' };
  }
}

/** A policy may forbid a family, and a family may lack a feature. Only a refusal of several points to the template. */
function refusalOf(error: CreateFleetError, candidates: readonly Candidate[]): Error {
  const message = `EC2 refused the launch with ${wordsOf(error)}`;
  const families = new Set(candidates.map(({ type }) => type.labels[labels.family]));
  return families.size > 1 ? new TemplateRejected(message) : new OfferingsRefused(message);
}
