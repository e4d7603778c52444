// From a claim's offerings to one Machine, in four writes. A repeat finishes whatever an earlier try began.
import { imageKeyOf, type Offering } from '../../../crds/index.js';
import { type LaunchRequest, type LaunchResult, OfferingsRefused, TemplateRejected } from '../cloud.js';
import { failureDomainOf } from './instance-type.js';
import { type Inventory, skewOf, isUsable, type Usable } from './inventory.js';
import { CapiMachine, type Reference, type Template } from './kinds.js';
import { describe, launchedAnnotation, type Machines } from './machines.js';
import type { Management } from './management.js';
import { cloneKindOf, cloneOf, isKubeadm, machineOf, withRegistration } from './manifests.js';
import type { Pinned, Pins } from './pins.js';

const holdMs = 60_000;

export class Launcher {
  constructor(
    private readonly management: Management,
    private readonly machines: Machines,
    private readonly pins: Pins,
  ) {}

  async launch(request: LaunchRequest, inventory: Inventory, signal: AbortSignal): Promise<LaunchResult> {
    const { claim, offerings, images } = request;
    const earlier = await this.machines.named(claim, signal);
    if (earlier)
      return { machine: describe(await this.#finish(earlier, request, inventory, signal)), soldOut: [] };
    if (inventory.hold)
      return { soldOut: [], exclusions: [{ requirements: [], message: inventory.hold, lastsMs: holdMs }] };

    const at = offerings.findIndex((it) => entryOf(inventory, it) && imageKeyOf(it.instanceType) in images);
    const offering = offerings[at];
    const entry = offering && entryOf(inventory, offering);
    if (!offering || !entry) return { soldOut: offerings };
    const { recipe } = await this.#pinned(offering, request, inventory, signal);
    const skew = skewOf(recipe, inventory.version);
    if (skew) throw new TemplateRejected(skew, { fix: 'roll to the present templates' });
    const failureDomain = failureDomainOf(entry.deployment, inventory.cluster, offering.zone);
    const wanted = machineOf(claim, entry.deployment, recipe, { offering, failureDomain });
    const machine =
      (await this.management.create(CapiMachine, wanted, signal)) ??
      (await this.machines.named(claim, signal));
    if (!machine) throw new Error(`The Machine ${claim} was deleted as it was made.`);
    return {
      machine: describe(await this.#finish(machine, request, inventory, signal)),
      soldOut: offerings.slice(0, at),
    };
  }

  async #pinned(
    offering: Offering,
    { images }: LaunchRequest,
    inventory: Inventory,
    signal: AbortSignal,
  ): Promise<Pinned> {
    const image = images[imageKeyOf(offering.instanceType)] ?? '';
    const entry = entryOf(inventory, offering);
    if (entry?.image !== image) return this.pins.read(image, signal);
    return { ...entry, recipe: entry.deployment.spec.template.spec };
  }

  async #finish(
    machine: CapiMachine,
    request: LaunchRequest,
    inventory: Inventory,
    signal: AbortSignal,
  ): Promise<CapiMachine> {
    const { management } = this;
    const client = management.client.with({ signal });
    const { name, namespace, uid, annotations = {}, deletionTimestamp } = machine.metadata;
    if (!this.machines.isOurs(machine))
      throw new OfferingsRefused(`The name ${name} is taken by a Machine that is not ours.`);
    if (deletionTimestamp || launchedAnnotation in annotations) return machine;

    const { recipe, infrastructure, bootstrap } = await this.#pinned(
      describe(machine).offering,
      request,
      inventory,
      signal,
    );
    const clone = async (template: Template, from: Reference): Promise<void> => {
      const kind = await management.kindOf({ ...from, kind: cloneKindOf(from.kind) }, signal);
      const object = cloneOf(template, from, machine);
      if (isKubeadm(from)) object.spec = withRegistration(object.spec, kind.version, request);
      if (await management.create(kind, object, signal, template === bootstrap)) return;
      const owners = (await client.get(kind, name, namespace))?.metadata.ownerReferences;
      if (!owners?.some((it) => it.uid === uid))
        throw new Error(
          `The ${kind.kind} ${name} belongs to another Machine. It is tried again, as that may be going.`,
        );
    };
    if (bootstrap && recipe.bootstrap.configRef) await clone(bootstrap, recipe.bootstrap.configRef);
    await clone(infrastructure, recipe.infrastructureRef);
    return client.patch(CapiMachine, machine, {
      metadata: { uid, annotations: { [launchedAnnotation]: 'true' } },
    });
  }
}

const entryOf = (
  { entries }: Inventory,
  { instanceType, zone, capacityType }: Offering,
): Usable | undefined =>
  entries
    .filter(isUsable)
    .find(
      ({ type }) =>
        type.name === instanceType &&
        type.offerings.some((it) => it.zone === zone && it.capacityType === capacityType),
    );
