// AWS on the wire, with what moto lacks: refusals, failures in fleets, tokens, late visibility and paging.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Account } from './account.js';
import { faultOf, placementGroupOf, targetOf } from './launch-rules.js';
import { otherServices } from './other-services.js';
import { filtered, readCall, Refusal, refuse, tagsOf } from './wire.js';

export { group, image, reservation, roleArn, subnet } from './account.js';
export { Refusal };

const withoutTags = (items) => items.map((it) => ({ ...it, tags: undefined }));

export class Stub extends Account {
  readonly calls = [];
  readonly #tokens = new Map();
  /** New instances are not listed while this is set, until `reveal`. */
  lags = false;
  /** Actions that the caller lacks the permission for. */
  denied: string[] = [];
  /** Throw a Refusal here to fail a call. */
  before: (action: string, input) => void = () => undefined;
  /** Give true to drop the connection after a call has had its effect. */
  losesReply: (action: string) => boolean = () => false;
  /** The error code, and message, for an override of a fleet. */
  refuses: (override, capacityType: string) => string | string[] | undefined = () => undefined;

  constructor(readonly now = () => Date.now()) {
    super();
  }

  sent = (action: string) => this.calls.filter((call) => call.action === action);
  reveal = () => this.instances.forEach((instance) => (instance.hidden = false));

  answer(path: string, target: string | undefined, body: string) {
    const { action, input, result, error } = readCall(path, target, body);
    this.calls.push({ action, input, at: this.now() });
    try {
      if (this.denied.includes(action))
        refuse(
          input.Version === '2016-11-15' ? 'UnauthorizedOperation' : 'AccessDeniedException',
          'denied',
          403,
        );
      this.before(action, input);
      if (input.DryRun) refuse('DryRunOperation', 'It would have succeeded', 412);
      return { action, status: 200, body: result(this.#actions[action](input)) };
    } catch (thrown) {
      if (!(thrown instanceof Refusal)) throw thrown;
      return { action, status: thrown.status, body: error(thrown) };
    }
  }

  async listen() {
    const server = createServer(async (request, response) => {
      const sent = await text(request).catch(() => undefined);
      if (sent === undefined) return;
      const { action, status, body } = this.answer(
        request.url!,
        request.headers['x-amz-target'] as string,
        sent,
      );
      if (this.losesReply(action)) response.destroy();
      else response.writeHead(status).end(body);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const close = () => (server.closeAllConnections(), void server.close());
    return { endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close };
  }

  #listed(ids: string[]) {
    return ids.map((id) => {
      const instance = this.instances.find((it) => it.id === id && !it.hidden);
      if (!instance) throw new Refusal('InvalidInstanceID.NotFound');
      return instance;
    });
  }

  #fleet({ LaunchTemplateConfigs: configs, TargetCapacitySpecification: target, TagSpecification: tagged }) {
    const market = target.DefaultTargetCapacityType;
    const tags = tagsOf(tagged.find(({ ResourceType }) => ResourceType === 'instance').Tag);
    const errorSet = [];
    const overrides = configs.flatMap(
      ({ LaunchTemplateSpecification: { LaunchTemplateName: name }, Overrides }) => {
        const { data } = this.templates.get(name) ?? refuse('InvalidLaunchTemplateName.NotFoundException');
        return Overrides.map((override) => ({ Priority: 0, ...override, data }));
      },
    );
    for (const override of overrides.sort((a, b) => a.Priority - b.Priority)) {
      const { InstanceType: instanceType, SubnetId: subnetId, AvailabilityZone: zone, data } = override;
      const launchTemplateAndOverrides = { overrides: { instanceType, subnetId, availabilityZone: zone } };
      const type = this.types.find((it) => it.instanceType === instanceType);
      const subnet = this.subnets.find((it) => it.subnetId === subnetId);
      const fault =
        this.refuses(override, market) ?? faultOf({ account: this, data, type, subnet, tags, market });
      const [errorCode, errorMessage = 'refused'] = [fault].flat();
      if (errorCode) {
        errorSet.push({ launchTemplateAndOverrides, errorCode, errorMessage });
        continue;
      }
      const id = `i-${(this.instances.length + 1).toString(16).padStart(17, '0')}`;
      this.instances.push({
        ...{ id, instanceType, zone, subnetId, tags, data, state: 'running', hidden: this.lags },
        launchedAt: this.now(),
        lifecycle: market === 'spot' ? market : data.InstanceMarketOptions?.MarketType,
        reservation: targetOf(this, data)?.capacityReservationId,
        placementGroup: placementGroupOf(this, data)?.groupName,
      });
      return {
        errorSet,
        fleetInstanceSet: [{ launchTemplateAndOverrides, instanceType, instanceIds: [id] }],
      };
    }
    return { errorSet };
  }

  readonly #actions = {
    ...otherServices(this),
    DescribeImages: (input) => {
      const owned = this.images.filter(({ imageOwnerId }) => input.Owner?.includes(imageOwnerId) ?? true);
      return {
        imagesSet: withoutTags(
          filtered(owned, input, { 'image-id': (it) => it.imageId, name: (it) => it.name }),
        ),
      };
    },
    DescribeSnapshots: (input) => ({
      snapshotSet: filtered(this.snapshots, input, { 'snapshot-id': (it) => it.snapshotId }),
    }),
    DescribeSubnets: (input) => ({
      subnetSet: withoutTags(filtered(this.subnets, input, { 'subnet-id': (it) => it.subnetId })),
    }),
    DescribeSecurityGroups: (input) => ({
      securityGroupInfo: withoutTags(
        filtered(this.groups, input, { 'group-id': (it) => it.groupId, 'group-name': (it) => it.groupName }),
      ),
    }),
    DescribeRouteTables: () => ({ routeTableSet: this.routeTables }),
    GetEbsDefaultKmsKeyId: () => ({ kmsKeyId: this.defaultKey }),
    DescribePlacementGroups: (input) => ({
      placementGroupSet: filtered(this.placementGroups, input, { state: (it) => it.state ?? 'available' }),
    }),
    DescribeCapacityReservations: (input) => ({
      capacityReservationSet: withoutTags(
        filtered(this.reservations, input, {
          state: (it) => it.state,
          'owner-id': (it) => it.ownerId,
          'instance-match-criteria': (it) => it.instanceMatchCriteria,
        }),
      ).map((it) => ({ ...it, availableInstanceCount: this.freeIn(it) })),
    }),
    DescribeInstanceStatus: (input) => ({
      instanceStatusSet: filtered(this.statuses, input, {
        'instance-status.status': (it) => it.instanceStatus?.status,
        'system-status.status': (it) => it.systemStatus?.status,
        'event.code': (it) => it.eventsSet?.map(({ code }) => code),
      }),
    }),
    DescribeInstanceTypes: ({ NextToken }) =>
      NextToken ? { instanceTypeSet: this.types } : { nextToken: 'more' },
    DescribeInstanceTypeOfferings: () => ({
      instanceTypeOfferingSet: this.types.flatMap(({ instanceType }) =>
        this.zones.map((location) => ({ instanceType, location })),
      ),
    }),
    DescribeSpotPriceHistory: () => ({
      spotPriceHistorySet: [
        ['0.03', '2030-01-02T00:00:00Z'],
        ['0.05', '2030-01-01T00:00:00Z'],
      ].map(([spotPrice, timestamp]) => ({
        instanceType: 'm5.large',
        availabilityZone: this.zones[0],
        spotPrice,
        timestamp,
      })),
    }),
    CreateLaunchTemplate: ({ LaunchTemplateName: name, LaunchTemplateData: data, TagSpecification }) => {
      const tags = tagsOf(TagSpecification[0].Tag);
      if (this.requiredTag && !(this.requiredTag in tags))
        refuse('UnauthorizedOperation', 'explicit deny', 403);
      if (this.templates.has(name)) refuse('InvalidLaunchTemplateName.AlreadyExistsException');
      if (Buffer.from(data.UserData ?? '', 'base64').length > 16_384) refuse('InvalidUserData.Malformed');
      this.templates.set(name, { data, tags });
      return {};
    },
    DescribeLaunchTemplates: ({ Filter: [{ Name, Value }] }) => ({
      launchTemplates: [...this.templates]
        .filter(([, { tags }]) => Value.includes(tags[Name.slice(4)]))
        .map(([name]) => ({ launchTemplateName: name, launchTemplateId: name })),
    }),
    DeleteLaunchTemplate: ({ LaunchTemplateId }) => (this.templates.delete(LaunchTemplateId), {}),
    CreateFleet: (input) => {
      const request = JSON.stringify(input);
      const earlier = this.#tokens.get(input.ClientToken) ?? { request, result: this.#fleet(input) };
      if (earlier.request !== request) throw new Refusal('IdempotentParameterMismatch');
      this.#tokens.set(input.ClientToken, earlier);
      return earlier.result;
    },
    // The first page is always empty.
    DescribeInstances: (input) => {
      const profileOf = ({
        data: {
          IamInstanceProfile: { Name },
        },
      }) => `arn:aws:iam::111122223333:instance-profile${this.profiles.get(Name)?.Path}${Name}`;
      const matching = filtered(
        this.instances.filter(({ hidden }) => !hidden),
        input,
        {
          'instance-id': (it) => it.id,
          'instance-state-name': (it) => it.state,
          'placement-group-name': (it) => it.placementGroup,
          'iam-instance-profile.arn': profileOf,
        },
      );
      if (!input.NextToken) return { nextToken: 'more' };
      const instancesSet = matching.map((it) => ({
        instanceId: it.id,
        instanceType: it.instanceType,
        instanceLifecycle: it.lifecycle,
        launchTime: new Date(it.launchedAt).toISOString(),
        capacityReservationId: it.reservation,
        placement: { availabilityZone: it.zone },
        instanceState: { name: it.state },
        stateReason: it.stateReason,
        tagSet: Object.entries(it.tags).map(([key, value]) => ({ key, value })),
      }));
      return { reservationSet: [{ instancesSet }] };
    },
    // A disk goes with its instance, unless its launch template says otherwise.
    DescribeVolumes: (input) => ({
      volumeSet: filtered(this.instances, input, {})
        .filter(
          ({ state, data }) =>
            state !== 'terminated' ||
            data.BlockDeviceMapping.some((it) => it.Ebs.DeleteOnTermination !== 'true'),
        )
        .map(({ id }) => ({ volumeId: id.replace('i-', 'vol-') })),
    }),
    TerminateInstances: ({ InstanceId }) => (
      this.#listed(InstanceId).forEach((it) => (it.state = 'terminated')),
      {}
    ),
    CreateTags: ({ ResourceId, Tag }) => (Object.assign(this.#listed(ResourceId)[0].tags, tagsOf(Tag)), {}),
    DeleteTags: ({ ResourceId, Tag }) => (
      Tag.forEach(({ Key }) => delete this.#listed(ResourceId)[0].tags[Key]),
      {}
    ),
  };
}
