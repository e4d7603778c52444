// From a claim's offerings to what a fleet can ask for: a subnet, an image and a launch template for each.
import { labels, type Offering } from '../../../crds/index.js';
import type { LaunchRequest } from '../cloud.js';
import { podLimitOf } from '../planning/pod-limit.js';
import type { Account } from './account.js';
import type { Candidate } from './fleet.js';
import { variantFor } from './images.js';
import type { Shape } from './instance-type.js';
import { launchTemplateData } from './launch-template-data.js';
import { asLaunched, efaResource, objectionTo } from './launched-type.js';
import type { UsableReservation } from './reservations.js';
import { oneOf, type Setbacks } from './setbacks.js';
import { isRelease, settingsOf } from './settings.js';

/** What one fleet buys. It has one capacity type, and a reservation is named in its launch template. */
export interface Purchase {
  readonly offerings: readonly Offering[];
  readonly reservation?: UsableReservation;
}

/** The most launch templates that a fleet takes. */
const mostTemplates = 50;
const halfHourMs = 30 * 60_000;

/**
 * In the order of their best offerings. A reservation that looks full is among them: the machine that filled it may be
 * this claim's, and only the same request would find that out. One that is gone, or cannot be read, has no offerings.
 */
export async function purchasesOf(
  account: Account,
  request: LaunchRequest,
  signal: AbortSignal,
): Promise<Purchase[]> {
  const purchases: Purchase[] = [];
  for (const capacityType of new Set(request.offerings.map((each) => each.capacityType))) {
    const offerings = request.offerings.filter((each) => each.capacityType === capacityType);
    if (capacityType !== 'reserved') {
      purchases.push({ offerings });
      continue;
    }
    for (const offering of offerings) {
      const { reservations } = await account.reservations.of(request.template, [offering.zone], signal);
      const own = reservations.filter(({ instanceType }) => instanceType === offering.instanceType);
      // Each has a copy, so that one which is full does not rule out the next.
      for (const reservation of own) purchases.push({ offerings: [{ ...offering }], reservation });
      if (own.length === 0) purchases.push({ offerings: [] });
    }
  }
  return purchases;
}

/** It tells `setbacks` of the offerings that cannot be asked for. */
export async function candidatesOf(
  account: Account,
  request: LaunchRequest,
  { offerings, reservation }: Purchase,
  setbacks: Setbacks,
  signal: AbortSignal,
): Promise<Candidate[]> {
  const { lookup, templates, profiles, shifts } = account;
  const { template } = request;
  const settings = settingsOf(template);
  const [cluster, { subnets, securityGroups }, types] = await Promise.all([
    lookup.cluster(signal),
    lookup.placement(settings, signal),
    account.types(signal),
    profiles.ensure(settings, signal, 'launch'),
  ]);
  const roomiest = subnets
    .filter((it) => it.freeAddresses > 0)
    .sort((a, b) => b.freeAddresses - a.freeAddresses);
  const built = new Map<string, Candidate['launchTemplate']>();
  const candidates: Candidate[] = [];
  for (const offering of offerings.filter((it) => !setbacks.rulesOut(it))) {
    const shape = types.find(({ name }) => name === offering.instanceType);
    const subnet = roomiest.find(({ zone }) => zone === offering.zone);
    if (!shape || !subnet) {
      setbacks.soldOut(offering);
      continue;
    }
    if (shifts.isShifted(subnet.zoneId)) {
      const message = `a zonal shift has moved traffic away from ${subnet.zone}`;
      setbacks.exclude([offering], [oneOf(labels.zone, [subnet.zone])], message, 60_000);
      continue;
    }
    const objection = objectionTo(shape, template);
    if (objection !== undefined) {
      const message = `the template cannot launch ${shape.name}, as ${objection}`;
      setbacks.excludeForTemplate(
        [offering],
        [oneOf(labels.instanceType, [shape.name])],
        message,
        halfHourMs,
      );
      continue;
    }
    const id = await imageFor(account, request, { shape, offering, types }, setbacks, signal);
    if (!id) continue;
    const type = asLaunched(shape, template) ?? shape;
    const addresses = podLimitOf(type, template.kubelet);
    const efas = request.resources?.includes(efaResource) ? (shape.aws?.efaInterfaces ?? 0) : 0;
    const key = JSON.stringify([id, addresses, type.overhead, efas]);
    let launchTemplate = built.get(key);
    if (!launchTemplate) {
      if (built.size === mostTemplates) continue;
      const data = launchTemplateData({
        ...{ ...request, cluster, type, securityGroups, efas, reservation },
        image: await account.images.bootImage(id, signal),
        instanceProfile: profiles.nameOf(settings),
        isIpv6: cluster.isIpv6,
        isSpot: offering.capacityType === 'spot',
      });
      launchTemplate = { name: templates.nameOf(data), data };
      built.set(key, launchTemplate);
    }
    candidates.push({ offering, type, subnet, addresses, launchTemplate });
  }
  return candidates;
}

/** The user's own images serve every type. A revision that lacks a variant of its release takes that variant as it is today. */
async function imageFor(
  account: Account,
  { template, images }: LaunchRequest,
  { shape, offering, types }: { shape: Shape; offering: Offering; types: readonly Shape[] },
  setbacks: Setbacks,
  signal: AbortSignal,
): Promise<string | undefined> {
  const archOf = (type: Shape): string => type.labels[labels.arch] ?? 'amd64';
  const nameOf = (type: Shape): string => [archOf(type), variantFor(type, template) ?? []].flat().join('-');
  const [name, plain] = [nameOf(shape), images[archOf(shape)]];
  if (images[name] !== undefined || plain === undefined || !isRelease(template)) return images[name] ?? plain;
  const today = await account.images.lately(template, signal);
  if (today.images[name] !== undefined) return today.images[name];
  const families = types.filter((it) => nameOf(it) === name).map((it) => it.labels[labels.family] ?? '');
  const message = today.warnings.find((it) => it.includes(name)) ?? `its release has no image for ${name}`;
  setbacks.excludeForTemplate([offering], [oneOf(labels.family, families)], message, halfHourMs);
  return undefined;
}
