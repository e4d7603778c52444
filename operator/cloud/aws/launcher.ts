// From a claim's ranked offerings to one instance.
import type {
  CreateFleetError,
  CreateFleetRequest,
  CreateFleetResult,
  _InstanceType,
} from '@aws-sdk/client-ec2';
import { digest, type InstanceType, labels, type Offering } from '../../../crds/index.js';
import type { Logger } from '../../sdk/index.js';
import { type LaunchRequest, type LaunchResult, type Machine, TemplateRejected } from '../cloud.js';
import { type Api, AwsError, codeOf } from './api.js';
import { settingsOf } from './check.js';
import { type Candidate, fleetRequest, named, type Trouble, troubleOf } from './fleet.js';
import { gpuResource } from './instance-type.js';
import { doubtMs, type Instances, providerIDOf } from './instances.js';
import { isTemplateMissing, launchTemplateData, type LaunchTemplates } from './launch-templates.js';
import type { Lookup } from './lookup.js';
import { Bucket } from './pacing.js';
import { clusterTags, tagKeys, tagList, type Tags, userTags } from './tags.js';

export interface LauncherParts {
  readonly api: Api;
  readonly log: Logger;
  readonly cluster: string;
  readonly lookup: Lookup;
  readonly templates: LaunchTemplates;
  readonly instances: Instances;
  readonly types: (signal: AbortSignal) => Promise<readonly Omit<InstanceType, 'offerings'>[]>;
}

const mostOverrides = 180;
const mostTemplates = 20;
/** Enough for a new instance profile or launch template to become visible. */
const rounds = 6;

const advice: Partial<Record<Trouble, string>> = {
  quota: 'An EC2 quota is used up. Waiting may not help: ask AWS to raise it',
  subnetFull: 'A subnet has no free address. Add one to aws.subnets',
  noSpot:
    'Spot needs its role. Run: aws iam create-service-linked-role --aws-service-name spot.amazonaws.com',
};

export class Launcher {
  readonly #parts: LauncherParts;
  /** EC2 meters instances apart from requests. */
  readonly #launches: Bucket;
  /** By launch, the rounds that ended in an error which may pass. */
  readonly #spent = new Map<string, number>();

  constructor(parts: LauncherParts) {
    this.#parts = parts;
    this.#launches = new Bucket({ burst: 800, perSecond: 1.6 }, parts.api.clock);
  }

  /** A fleet has one capacity type, so each gets its own, in the order of its best offering. */
  async launch(request: LaunchRequest, signal: AbortSignal): Promise<LaunchResult> {
    const { instances } = this.#parts;
    const soldOut = new Set<Offering>();
    for (const capacityType of new Set(request.offerings.map((each) => each.capacityType))) {
      const offerings = request.offerings.filter((each) => each.capacityType === capacityType);
      const machine = await this.#launchOne({ ...request, offerings }, soldOut, signal);
      if (!machine) continue;
      instances.noteLaunched(machine);
      return { machine, soldOut: [...soldOut] };
    }
    instances.noteNoMachine(request.claim, true);
    if (soldOut.size === 0 && request.offerings.length > 0)
      throw new TemplateRejected("No image suits the architecture and GPUs of the pool's machines", {
        path: ['image', 'ids'],
        fix: 'add one to image.ids',
      });
    return { soldOut: [...soldOut] };
  }

  /** Throws unless AWS would allow the launch. It makes a launch template, which is collected like any other. */
  async rehearse(request: LaunchRequest, signal: AbortSignal): Promise<void> {
    const { api, templates } = this.#parts;
    const [candidate] = await this.#candidates(request, new Set(), signal);
    if (!candidate) throw new Error('No subnet with a free address offers an instance type for its images.');
    const { launchTemplate, subnet, offering } = candidate;
    await templates.ensure(launchTemplate.data, signal);
    const tags = this.#tagsOf(request);
    // A fleet's dry run does not try what the fleet would go on to do.
    const run = {
      DryRun: true as const,
      MinCount: 1,
      MaxCount: 1,
      LaunchTemplate: { LaunchTemplateName: launchTemplate.name, Version: '$Latest' },
      InstanceType: offering.instanceType as _InstanceType,
      SubnetId: subnet.id,
      TagSpecifications: (['instance', 'volume'] as const).map((ResourceType) => ({
        ResourceType,
        Tags: tagList(tags),
      })),
    };
    const passed = (error: unknown): void => {
      if (codeOf(error) !== 'DryRunOperation') throw error;
    };
    for (let round = 1; ; round++) {
      try {
        await api
          .call('ec2:CreateFleet', { ...fleetRequest([candidate], tags), DryRun: true }, signal)
          .catch(passed);
        await api.call('ec2:RunInstances', run, signal).catch(passed);
        return;
      } catch (error) {
        if (!isTemplateMissing(codeOf(error)) || round === rounds) throw error;
      }
      await api.backOff(round, signal);
    }
  }

  async #launchOne(
    request: LaunchRequest,
    soldOut: Set<Offering>,
    signal: AbortSignal,
  ): Promise<Machine | undefined> {
    const { api, templates } = this.#parts;
    const fleetKey = digest([this.#parts.cluster, request.token, request.offerings[0]?.capacityType], 32);
    const firstRound = (this.#spent.get(fleetKey) ?? 0) + 1;
    const lastRound = firstRound + rounds - 1;
    for (let round = firstRound; ; round++) {
      const candidates = await this.#candidates(request, soldOut, signal);
      if (candidates.length === 0) return undefined;
      await Promise.all(
        candidates.map(({ launchTemplate }) => templates.ensure(launchTemplate.data, signal)),
      );
      const fleet = fleetRequest(candidates, this.#tagsOf(request));
      // A round follows only an answer with no instance, so a repeat of this launch replays them up to the same one.
      const token = `${fleetKey}-${round}`;
      const answer = await this.#send(fleet, token, request.claim, signal);
      if ('providerID' in answer) return answer;

      const errors = answer.Errors ?? [];
      for (const error of errors) this.#heed(error, candidates, soldOut);
      const machine = this.#machineIn(answer, candidates, request.claim);
      if (machine) return machine;

      const first = (...troubles: Trouble[]): CreateFleetError | undefined =>
        errors.find((error) => troubles.includes(troubleOf(error)));
      const passing = first('throttled', 'templateMissing', 'profile', 'subnetFull');
      if (passing && round < lastRound) {
        if (troubleOf(passing) !== 'subnetFull') await api.backOff(round - firstRound + 1, signal);
        continue;
      }
      // An offering that cannot take the template says nothing of those that were only sold out.
      const rejected = first('profile') ?? (first('capacity', 'quota') ? undefined : first('rejected'));
      if (rejected) {
        this.#parts.instances.noteNoMachine(request.claim, true);
        throw new TemplateRejected(
          `EC2 refused the launch with ${rejected.ErrorCode ?? ''}: ${rejected.ErrorMessage ?? ''}`,
        );
      }
      const unknown =
        first('throttled', 'templateMissing') ??
        (first('capacity', 'quota', 'noSpot') ? undefined : first('other'));
      if (unknown && round < lastRound) {
        await api.backOff(round - firstRound + 1, signal);
        continue;
      }
      // These tokens would only replay their answers, so the next try goes on from here.
      if (unknown) this.#spent.set(fleetKey, round);
      if (unknown) throw new AwsError('ec2:CreateFleet', unknown.ErrorCode ?? '', unknown.ErrorMessage ?? '');
      if (errors.length === 0) for (const { offering } of candidates) soldOut.add(offering);
      return undefined;
    }
  }

  #tagsOf({ claim, template, labels: nodeLabels, offerings }: LaunchRequest): Tags {
    const pool = nodeLabels[labels.pool];
    return {
      Name: claim,
      ...userTags(template.tags),
      ...clusterTags(this.#parts.cluster),
      ...(pool && { [tagKeys.pool]: pool }),
      [tagKeys.claim]: claim,
      [tagKeys.price]: String(Math.max(...offerings.map(({ price }) => price))),
    };
  }

  /** Adds to `soldOut` the offerings that have no type, or no subnet with room. */
  async #candidates(
    request: LaunchRequest,
    soldOut: Set<Offering>,
    signal: AbortSignal,
  ): Promise<Candidate[]> {
    const { lookup, templates } = this.#parts;
    const { template, images } = request;
    const [cluster, { subnets, securityGroups }, types] = await Promise.all([
      lookup.cluster(signal),
      lookup.placement(settingsOf(template), signal),
      this.#parts.types(signal),
    ]);
    const roomiest = subnets
      .filter((it) => it.freeAddresses > 0)
      .sort((a, b) => b.freeAddresses - a.freeAddresses);
    const built = new Map<string, Candidate['launchTemplate']>();
    const candidates: Candidate[] = [];
    for (const offering of request.offerings) {
      const type = types.find(({ name }) => name === offering.instanceType);
      const subnet = roomiest.find(({ zone }) => zone === offering.zone);
      if (!type || !subnet) soldOut.add(offering);
      if (!type || !subnet || soldOut.has(offering) || candidates.length === mostOverrides) continue;
      const arch = type.labels[labels.arch] ?? 'amd64';
      const image =
        gpuResource in type.capacity
          ? (images[`${arch}-nvidia`] ?? (template.image.ids && images[arch]))
          : images[arch];
      if (!image) continue;
      const key = JSON.stringify([image, type.capacity.pods, type.overhead]);
      let launchTemplate = built.get(key);
      if (!launchTemplate) {
        if (built.size === mostTemplates) continue;
        const isSpot = offering.capacityType === 'spot';
        const data = launchTemplateData({ ...request, cluster, type, image, securityGroups, isSpot });
        launchTemplate = { name: templates.nameOf(data), data };
        built.set(key, launchTemplate);
      }
      const addresses = template.kubelet.maxPods ?? Number(type.capacity.pods ?? 1);
      candidates.push({ offering, subnet, addresses, launchTemplate });
    }
    return candidates;
  }

  /** An error that EC2 throws is given as one that it lists, where it means the same. */
  async #send(
    fleet: CreateFleetRequest,
    ClientToken: string,
    claim: string,
    signal: AbortSignal,
  ): Promise<CreateFleetResult | Machine> {
    const { api, instances } = this.#parts;
    await this.#launches.take(1, signal);
    try {
      return await api.call('ec2:CreateFleet', { ...fleet, ClientToken }, signal);
    } catch (error) {
      const listed = {
        ErrorCode: codeOf(error),
        ErrorMessage: error instanceof AwsError ? error.detail : '',
      };
      if (!['other', 'throttled'].includes(troubleOf(listed))) return { Errors: [listed] };
      instances.noteNoMachine(claim, false);
      if (listed.ErrorCode !== 'IdempotentParameterMismatch') throw error;
    }
    // The token was used with other subnets or settings, perhaps by an earlier process. Its machine may yet appear.
    for (let waited = 0; waited <= doubtMs; waited += 5000) {
      const earlier = await instances.find(claim, signal, false);
      if (earlier) return earlier;
      await api.clock.sleep(5000, signal);
    }
    return this.#send(fleet, digest([ClientToken, fleet], 64), claim, signal);
  }

  #heed(error: CreateFleetError, candidates: readonly Candidate[], soldOut: Set<Offering>): void {
    const { log, templates } = this.#parts;
    const trouble = troubleOf(error);
    const affected =
      trouble === 'noSpot' ? candidates : named(candidates, error.LaunchTemplateAndOverrides?.Overrides);
    for (const { offering, subnet, launchTemplate } of affected) {
      if (trouble === 'capacity' || trouble === 'quota' || trouble === 'noSpot') soldOut.add(offering);
      if (trouble === 'subnetFull') subnet.freeAddresses = 0;
      if (trouble === 'templateMissing') templates.forget(launchTemplate.name);
    }
    const fields = { code: error.ErrorCode, error: error.ErrorMessage, offerings: affected.length };
    if (trouble === 'capacity') log.debug(fields, 'EC2 has no capacity for an offering');
    else log.warn(fields, advice[trouble] ?? 'EC2 could not launch an offering');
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
      this.#parts.instances.noteNoMachine(claim, false);
      throw new Error(`EC2 launched ${id} as none of the offerings. It will be looked up by its tag.`);
    }
    const { offering, subnet, addresses } = chosen;
    // A guess steers to another subnet, and only EC2 says that one is full.
    subnet.freeAddresses = Math.max(1, subnet.freeAddresses - addresses);
    const launchedAt = this.#parts.api.clock.now();
    return { providerID: providerIDOf(offering.zone, id), claim, offering, launchedAt, state: 'running' };
  }
}
