// What the controllers rely on, from every cloud.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import {
  catalogSchema,
  hasImageFor,
  labels,
  NodeTemplate,
  type Offering,
  offeringKey,
  taints,
} from '../../crds/index.js';
import type { Cloud, LaunchResult, Machine, MachineRef } from '../cloud/cloud.js';
import { systemClock } from '../sdk/index.js';

/** What `contractChecks` tries a cloud with. */
export interface ContractOptions {
  /** Gives the cloud of that cluster with no memory of an earlier one, as after a restart. */
  readonly open: (clusterName: string) => Cloud | Promise<Cloud>;
  /** The spec of a template that works. */
  readonly template: object;
  /** The specs of templates that cannot work. At least one. */
  readonly badTemplates: readonly object[];
  /** Whether the machine runs or is on its way, whoever owns it. Ask the infrastructure, and not the `Cloud`. */
  readonly exists: (machine: MachineRef) => boolean | Promise<boolean>;
  /** Default: the catalog's first that the template has an image for. */
  readonly offering?: Offering;
  /** How long a machine may take to get its id, or to end, in milliseconds. Default: 60 s. */
  readonly timeout?: number;
}

/** One test, for any test runner. It rejects if the cloud breaks the contract. */
export interface ContractCheck {
  readonly name: string;
  run(): Promise<void>;
}

/** The tests that every cloud must pass. Each launches under a cluster name of its own, and ends what it still holds. */
export function contractChecks(options: ContractOptions): ContractCheck[] {
  const check = (name: string, body: (trial: Trial) => Promise<void>): ContractCheck => ({
    name,
    async run() {
      const clusterName = newName();
      const trial = new Trial(options, clusterName, await options.open(clusterName));
      try {
        await body(trial);
      } finally {
        for (const machine of await trial.cloud.list(signal)) await trial.cloud.terminate(machine, signal);
      }
    },
  });
  return [
    check('finds and lists each machine that it launched, also after a restart', async (trial) => {
      const { cloud, claim } = trial;
      assert.deepEqual(
        [await cloud.find(claim, signal, 'launch'), await cloud.list(signal)],
        [undefined, []],
      );
      const other = newName();
      const machines = [await trial.running(), await trial.running(other)];
      const offering = offeringKey(await trial.offering());
      assert.deepEqual(
        machines.map((it) => [it.claim, offeringKey(it.offering)]),
        [
          [claim, offering],
          [other, offering],
        ],
      );
      assert.notEqual(machines[0]?.providerID, machines[1]?.providerID, 'Two machines have one id.');
      for (const { launchedAt } of machines)
        assert.ok(
          Math.abs(launchedAt - systemClock.now()) < 3_600_000,
          'launchedAt is not now, in milliseconds.',
        );
      const restarted = await trial.restarted();
      assert.deepEqual(
        gistOf([await restarted.find(claim, signal), await restarted.find(other, signal)]),
        gistOf(machines),
      );
      assert.equal(await restarted.find(newName(), signal, 'launch'), undefined);
      for (const purpose of [undefined, 'poll'] as const)
        assert.deepEqual(gistOf(await restarted.list(signal, purpose)).sort(), gistOf(machines).sort());
    }),

    check('launches one machine for a request that is repeated after a restart', async (trial) => {
      const { providerID } = await trial.running();
      const again = await trial.launch(undefined, await trial.restarted());
      assert.deepEqual([again.machine?.providerID, await trial.listed()], [providerID, [providerID]]);
    }),

    check('passes over offerings that it cannot sell, and names them', async (trial) => {
      const good = await trial.offering();
      const nowhere = { ...good, zone: 'nowhere-1a' };
      const none = await trial.launch([nowhere], trial.cloud, newName());
      assert.deepEqual([none.machine, none.soldOut], [undefined, [nowhere]]);
      const { machine, soldOut } = await trial.launch([nowhere, good]);
      assert.deepEqual([machine && offeringKey(machine.offering), soldOut], [offeringKey(good), [nowhere]]);
    }),

    check('answers for a template that works, and rejects one that cannot', async ({ cloud }) => {
      const template = NodeTemplate.spec.parse(options.template);
      assert.notDeepEqual(await cloud.resolve(template, signal), {}, 'The template has no image.');
      await cloud.network?.(template, signal);
      assert.ok(options.badTemplates.length > 0, 'Give at least one of badTemplates.');
      for (const spec of options.badTemplates)
        await assert.rejects(async () => cloud.resolve(NodeTemplate.spec.parse(spec), signal), {
          name: 'TemplateRejected',
        });
    }),

    check('ends one machine and no other, twice without error', async (trial) => {
      const [machine, other] = [await trial.running(), await trial.running(newName())];
      await trial.cloud.terminate(refOf(machine), signal);
      await trial.cloud.terminate(refOf(machine), signal);
      await trial.ended(machine);
      assert.deepEqual([await trial.listed(), await options.exists(other)], [[other.providerID], true]);
      const fate = await trial.cloud.fateOf?.(machine.providerID, signal);
      assert.equal(fate?.type ?? 'ended', 'ended');
    }),

    check('ends a machine as the launch gave it, with or without an id', async (trial) => {
      const { machine } = await trial.launch();
      assert.ok(machine, 'The launch gave no machine.');
      assert.equal(machine.state, machine.providerID === undefined ? 'provisioning' : 'running');
      await trial.cloud.terminate(refOf(machine), signal);
      await trial.ended(machine);
    }),

    check('gives one machine up for good, and leaves it running', async (trial) => {
      const { cloud, claim } = trial;
      const [machine, other] = [await trial.running(), await trial.running(newName())];
      await cloud.retag?.(machine.providerID, { team: 'data' }, signal);
      await cloud.release(refOf(machine), signal);
      await cloud.release(refOf(machine), signal);
      await cloud.terminate(refOf(machine), signal);
      assert.deepEqual(
        [
          await cloud.find(claim, signal),
          gistOf(await cloud.list(signal)),
          await trial.listed(),
          await options.exists(machine),
        ],
        [undefined, gistOf([other]), [other.providerID], true],
      );
    }),

    check("neither sees, ends nor releases another cluster's machines", async (trial) => {
      const machine = await trial.running();
      const other = await options.open(newName());
      assert.deepEqual(
        [await other.list(signal), await other.find(trial.claim, signal, 'launch')],
        [[], undefined],
      );
      await other.terminate(refOf(machine), signal);
      await other.release(refOf(machine), signal);
      assert.deepEqual(gistOf(await (await trial.restarted()).list(signal)), gistOf([machine]));
    }),
  ];
}

/** The controllers name a machine by no more than this. */
const refOf = ({ claim, providerID }: Machine): MachineRef => ({ claim, providerID });

const gistOf = (machines: readonly (Machine | undefined)[]): string[] =>
  machines.map((it) =>
    it ? [it.claim, it.providerID, offeringKey(it.offering), it.state].join(' ') : 'none',
  );

const { signal } = new AbortController();
const newName = (): string => `contract-${randomUUID().slice(0, 8)}`;

/** One claim in a cluster of its own. */
class Trial {
  readonly claim = newName();

  constructor(
    private readonly options: ContractOptions,
    private readonly clusterName: string,
    readonly cloud: Cloud,
  ) {}

  async restarted(): Promise<Cloud> {
    return this.options.open(this.clusterName);
  }

  async listed(): Promise<(string | undefined)[]> {
    return (await (await this.restarted()).list(signal)).map(({ providerID }) => providerID);
  }

  async offering(): Promise<Offering> {
    if (this.options.offering) return this.options.offering;
    const images = await this.cloud.resolve(NodeTemplate.spec.parse(this.options.template), signal);
    const { instanceTypes } = catalogSchema.parse(await this.cloud.catalog(signal));
    const type = instanceTypes.find((it) => hasImageFor(images, it.name, it.labels[labels.arch] ?? 'amd64'));
    assert.ok(type?.offerings[0], 'The template has an image for no type of the catalog.');
    const { zone, capacityType, price } = type.offerings[0];
    return { instanceType: type.name, zone, capacityType, price };
  }

  async launch(offerings?: Offering[], cloud = this.cloud, claim = this.claim): Promise<LaunchResult> {
    const template = NodeTemplate.spec.parse(this.options.template);
    const request = {
      ...{ claim, token: `token-of-${claim}`, template, offerings: offerings ?? [await this.offering()] },
      images: await cloud.resolve(template, signal),
      labels: { [labels.pool]: 'contract' },
      taints: [{ key: taints.unregistered, effect: 'NoSchedule' as const }],
    };
    return cloud.launch(request, signal);
  }

  /** Launches the machine, and waits for its id. */
  async running(claim = this.claim): Promise<Machine & { readonly providerID: string }> {
    let { machine } = await this.launch(undefined, this.cloud, claim);
    await this.#until('The machine got no id', async () => {
      if (machine?.providerID === undefined) machine = await this.cloud.find(claim, signal);
      return machine?.providerID !== undefined;
    });
    assert.equal(machine?.state, 'running');
    return { ...machine, providerID: machine.providerID ?? '' };
  }

  async ended(machine: Machine): Promise<void> {
    const isGone = async (): Promise<boolean> =>
      (await this.cloud.find(machine.claim, signal)) === undefined && !(await this.options.exists(machine));
    await this.#until('The machine did not end', isGone);
  }

  async #until(failure: string, isOver: () => Promise<boolean>): Promise<void> {
    const { timeout = 60_000 } = this.options;
    const start = systemClock.monotonic();
    while (!(await isOver())) {
      assert.ok(systemClock.monotonic() - start < timeout, `${failure} within ${timeout} ms.`);
      await systemClock.sleep(200, signal);
    }
  }
}
