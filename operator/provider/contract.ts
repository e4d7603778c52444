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
import type { Cloud, LaunchResult, Machine } from '../cloud/cloud.js';
import { systemClock } from '../sdk/index.js';

/** What `contractChecks` tries a cloud with. */
export interface ContractOptions {
  /** Gives the cloud of that cluster with no memory of an earlier one, as after a restart. */
  readonly open: (clusterName: string) => Cloud | Promise<Cloud>;
  /** The spec of a template that works. */
  readonly template: object;
  /** The specs of templates that cannot work. At least one. */
  readonly badTemplates: readonly object[];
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
    check('finds and lists what it launched, also after a restart', async (trial) => {
      const { cloud, claim } = trial;
      assert.deepEqual(
        [await cloud.find(claim, signal, 'launch'), await cloud.list(signal)],
        [undefined, []],
      );
      const machine = await trial.running();
      assert.deepEqual(
        [machine.claim, offeringKey(machine.offering)],
        [claim, offeringKey(await trial.offering())],
      );
      assert.ok(Number.isFinite(machine.launchedAt), 'launchedAt is no time');
      const found = await (await trial.restarted()).find(claim, signal);
      assert.deepEqual({ ...found, launchedAt: 0 }, { ...machine, launchedAt: 0 });
      assert.deepEqual(await trial.listed(), [machine.providerID]);
    }),

    check('launches one machine for a request that is repeated after a restart', async (trial) => {
      const { providerID } = await trial.running();
      const again = await trial.launch(undefined, await trial.restarted());
      assert.deepEqual([again.machine?.providerID, await trial.listed()], [providerID, [providerID]]);
    }),

    check('passes over offerings that it cannot sell, and names them', async (trial) => {
      const good = await trial.offering();
      const nowhere = { ...good, zone: 'nowhere-1a' };
      assert.deepEqual(await trial.launch([nowhere], trial.cloud, newName()), { soldOut: [nowhere] });
      const { machine, soldOut } = await trial.launch([nowhere, good]);
      assert.deepEqual([machine?.offering, soldOut], [good, [nowhere]]);
    }),

    check('rejects a template that cannot work', async ({ cloud }) => {
      assert.ok(options.badTemplates.length > 0, 'Give at least one of badTemplates.');
      for (const spec of options.badTemplates)
        await assert.rejects(async () => cloud.resolve(NodeTemplate.spec.parse(spec), signal), {
          name: 'TemplateRejected',
        });
    }),

    check('ends a machine, twice without error', async (trial) => {
      const machine = await trial.running();
      await trial.cloud.terminate(machine, signal);
      await trial.cloud.terminate(machine, signal);
      await trial.ended();
    }),

    check('ends a machine as the launch gave it, with or without an id', async (trial) => {
      const { machine } = await trial.launch();
      assert.ok(machine, 'The launch gave no machine.');
      assert.equal(machine.state, machine.providerID === undefined ? 'provisioning' : 'running');
      await trial.cloud.terminate(machine, signal);
      await trial.ended();
    }),

    check('gives a machine up for good', async (trial) => {
      const { cloud, claim } = trial;
      const machine = await trial.running();
      await cloud.retag?.(machine.providerID, { team: 'data' }, signal);
      await cloud.release(machine, signal);
      await cloud.release(machine, signal);
      assert.deepEqual(
        [await cloud.find(claim, signal), await cloud.list(signal), await trial.listed()],
        [undefined, [], []],
      );
    }),

    check("neither sees, ends nor releases another cluster's machines", async (trial) => {
      const machine = await trial.running();
      const other = await options.open(newName());
      assert.deepEqual(
        [await other.list(signal), await other.find(trial.claim, signal, 'launch')],
        [[], undefined],
      );
      await other.terminate(machine, signal);
      await other.release(machine, signal);
      assert.deepEqual(await trial.listed(), [machine.providerID]);
      assert.equal((await trial.cloud.find(trial.claim, signal))?.state, 'running');
    }),
  ];
}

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
  async running(): Promise<Machine & { readonly providerID: string }> {
    let { machine } = await this.launch();
    await this.#until('The machine got no id', async () => {
      if (machine?.providerID === undefined) machine = await this.cloud.find(this.claim, signal);
      return machine?.providerID !== undefined;
    });
    assert.equal(machine?.state, 'running');
    return { ...machine, providerID: machine.providerID ?? '' };
  }

  async ended(): Promise<void> {
    await this.#until(
      'The machine did not end',
      async () => (await this.cloud.find(this.claim, signal)) === undefined,
    );
    assert.deepEqual(await this.listed(), []);
  }

  async #until(failure: string, isOver: () => Promise<boolean>): Promise<void> {
    const { timeout = 60_000 } = this.options;
    for (const start = systemClock.monotonic(); !(await isOver()); await systemClock.sleep(200, signal))
      assert.ok(systemClock.monotonic() - start < timeout, `${failure} within ${timeout} ms.`);
  }
}
