// A dry run of a launch. It makes a launch template, which is collected like any other.
import type { _InstanceType } from '@aws-sdk/client-ec2';
import { offeringKey } from '../../../../crds/index.js';
import type { LaunchRequest } from '../../cloud.js';
import type { Account } from '../account.js';
import { codeOf } from '../api.js';
import { candidatesOf, purchasesOf } from '../candidates.js';
import { fleetRequest } from '../fleet.js';
import { isTemplateMissing } from '../launch-templates.js';
import { instanceTags, rounds } from '../launcher.js';
import { Setbacks } from '../setbacks.js';
import { tagList, userTags } from '../tags.js';

/** Throws unless AWS would allow the request's first choice. */
export async function rehearse(
  account: Account,
  request: LaunchRequest,
  signal: AbortSignal,
): Promise<string> {
  const { api, templates, clusterName } = account;
  const setbacks = new Setbacks(request);
  const purchases = await purchasesOf(account, request, signal);
  const purchase = purchases.find(({ offerings }) => offerings.length > 0) ?? { offerings: [] };
  const [candidate] = await candidatesOf(account, request, purchase, setbacks, signal);
  if (!candidate) {
    const cause =
      setbacks.result.exclusions?.[0]?.message ?? 'none has an image, and a subnet with a free address';
    throw new Error(`None of its offerings can be asked for: ${cause}.`);
  }
  const { launchTemplate, subnet, offering } = candidate;
  await templates.ensure(launchTemplate.data, userTags(request.template.tags), signal);
  const tags = instanceTags(clusterName, request, purchase);
  const interfaces = launchTemplate.data.NetworkInterfaces?.map((it) => ({ ...it, SubnetId: subnet.id }));
  // A fleet's dry run does not try what the fleet would go on to do.
  const run = {
    DryRun: true as const,
    MinCount: 1,
    MaxCount: 1,
    LaunchTemplate: { LaunchTemplateName: launchTemplate.name, Version: '$Latest' },
    InstanceType: offering.instanceType as _InstanceType,
    ...(interfaces ? { NetworkInterfaces: interfaces } : { SubnetId: subnet.id }),
    ...(offering.capacityType === 'spot' && { InstanceMarketOptions: { MarketType: 'spot' as const } }),
    TagSpecifications: (['instance', 'volume'] as const).map((ResourceType) => ({
      ResourceType,
      Tags: tagList(tags),
    })),
  };
  const fleet = { ...fleetRequest([candidate], tags, purchase.reservation), DryRun: true };
  const passed = (error: unknown): void => {
    if (codeOf(error) !== 'DryRunOperation') throw error;
  };
  for (let round = 1; ; round++) {
    try {
      await api.call('ec2:CreateFleet', fleet, signal).catch(passed);
      await api.call('ec2:RunInstances', run, signal).catch(passed);
      return `a dry run is allowed for ${offeringKey(offering)}`;
    } catch (error) {
      const isTooNew = isTemplateMissing(codeOf(error)) || /instance ?profile/i.test(String(error));
      if (!isTooNew || round === rounds) throw error;
    }
    await api.backOff(round, signal);
  }
}
