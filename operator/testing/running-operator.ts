import { freePort } from '../sandbox/ports.js';
import { HttpTransport } from '../sdk/connect.js';
import { Client, CustomResourceDefinition, Operator, type OperatorOptions } from '../sdk/index.js';
import { findCluster } from '../sdk/kubeconfig.js';
import { createAccount, grant, type Host } from './account.js';
import { type Faults, FaultyTransport } from './faults.js';
import { until } from './until.js';
import { VirtualClock } from './virtual-clock.js';
import { installWebhooks, untilConverted } from './webhooks.js';

/** For `cluster.run`. The name defaults to `operator`. */
export type RunOptions = Partial<Pick<OperatorOptions, 'name' | 'namespace' | 'home' | 'log'>> & {
  /** Where its clock starts, in milliseconds since the epoch. The API server keeps the real time. Default: the real time. */
  now?: number;
};

interface Life {
  readonly operator: Operator;
  readonly stopping: AbortController;
  /** Never rejects. */
  readonly ended: Promise<void>;
  readonly removeWebhooks: () => Promise<void>;
  failure?: Error;
}

/** An operator under test. Get one from `cluster.run`. */
export class RunningOperator {
  /** It starts at the option `now`, and moves only by `advance`. */
  readonly clock: VirtualClock;
  readonly #host: Host;
  readonly #declare: (operator: Operator) => void;
  readonly #options: RunOptions;
  #connection: { account: string; transport: FaultyTransport } | undefined;
  /** It lasts through restarts, as a CRD goes on naming it. */
  #port: number | undefined;
  #life: Life | undefined;

  /** @internal */
  constructor(host: Host, declare: (operator: Operator) => void, options: RunOptions) {
    this.clock = new VirtualClock(options.now ?? Date.now());
    this.#host = host;
    this.#declare = declare;
    this.#options = options;
  }

  get faults(): Faults {
    return this.#transport;
  }

  /** Each write that it has sent, as `PATCH /apis/…`, apart from those of Events and Leases. */
  get writes(): readonly string[] {
    return [...this.#transport.writes];
  }

  /**
   * Resolves once its caches hold what the server does, and no work is due or under way. While the watches lag, the
   * caches are not waited for. Retries and `after` wait for `advance`, and so would a reconcile that sleeps.
   */
  async idle(): Promise<void> {
    const life = this.#life;
    if (!life) throw new Error('The operator has been stopped.');
    await until('the operator is idle; a reconcile may hang, or change its object each time', () => {
      if (life.failure) throw life.failure;
      return life.operator.isIdle(this.#transport.isLagging ? undefined : this.#host.client);
    });
  }

  /** Moves its clock on by `ms`, and lets it come to rest after each timer. */
  advance(ms: number): Promise<void> {
    return this.clock.advance(ms, () => this.idle());
  }

  /** Kills it, so that no further request gets out, runs `meanwhile`, and starts a new one. Resolves once that is idle. */
  async restart(meanwhile?: () => Promise<unknown>): Promise<void> {
    this.#transport.isCut = true;
    await this.stop();
    this.#transport.isCut = false;
    await meanwhile?.();
    await this.start();
  }

  /** Stops it gracefully, and removes its webhooks. Rejects if it had failed. */
  async stop(): Promise<void> {
    const life = this.#life;
    this.#life = undefined;
    if (!life) return;
    life.stopping.abort();
    await life.ended;
    await life.removeWebhooks();
    this.#transport.close();
    if (life.failure) throw life.failure;
  }

  /** @internal */
  async start(): Promise<void> {
    const { plane, client: admin } = this.#host;
    const { account, transport } = (this.#connection ??= await this.#connect());
    // The API server's own certificate is for 127.0.0.1 too.
    const webhooks = { port: (this.#port ??= await freePort()), ...plane.servingFiles };
    const { clock } = this;
    const operator = new Operator({
      name: 'operator',
      ...this.#options,
      client: new Client(transport),
      clock,
      webhooks,
    });
    this.#declare(operator);
    await grant(admin, account, operator.rbac());
    const address = { url: `https://127.0.0.1:${webhooks.port}`, ca: plane.ca };
    const removeWebhooks = await installWebhooks(admin, account, operator.webhookConfigurations(address));
    const converted = operator.crds(address).filter(({ spec }) => spec.conversion);
    for (const crd of converted) await admin.apply(CustomResourceDefinition, crd, { force: true });

    const stopping = new AbortController();
    const ended = operator
      .run(stopping.signal)
      .catch((error: unknown) => void (life.failure = error as Error));
    const life: Life = (this.#life = { operator, stopping, ended, removeWebhooks });
    await operator.ready;
    for (const crd of converted) await untilConverted(admin, crd);
    await this.idle();
  }

  async #connect(): Promise<{ account: string; transport: FaultyTransport }> {
    const { name, kubeconfig } = await createAccount(this.#host);
    const transport = new FaultyTransport(new HttpTransport(await findCluster({ kubeconfig }, {})));
    return { account: name, transport };
  }

  get #transport(): FaultyTransport {
    if (!this.#connection) throw new Error('The operator has not started.');
    return this.#connection.transport;
  }
}
