// The steps of `npm run test:eks`. The last two run whatever became of the others.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { labels, NodeClaim, NodePool, NodeTemplate } from '../../crds/index.js';
import { Deployment, messageOf, Node, Pod } from '../../operator/sdk/index.js';

const minute = 60_000;
const minutes = { launch: 12, roll: 25, remove: 15, verify: 5 };
const mostPrice = 0.25;
/** Two nodes and one in surge, for the whole time at the highest price. What is left covers their disks. */
export const mostCost = 1;
export const terms = `It runs at most three on-demand machines of up to $${mostPrice} an hour for less than an hour, so under $${mostCost}.`;

const types = [
  'c5.large',
  'c6a.large',
  'c6i.large',
  'c7i.large',
  'm5.large',
  'm6a.large',
  'm6i.large',
  'm7i.large',
];
const namespace = 'default';

export class Scenario {
  readonly name = `eks-test-${randomBytes(3).toString('hex')}`;
  cost = 0;
  #costAt = Date.now();
  readonly #own;
  readonly #spec;

  private constructor(own, spec) {
    this.#own = own;
    this.#spec = spec;
  }

  /** Of the user's template it takes what a node needs to join, and nothing that could cost more. */
  static async prepare(own) {
    const { spec } = (await own.client.get(NodeTemplate, own.template)) ?? {};
    if (!spec?.aws)
      throw new Error(`There is no NodeTemplate ${own.template} with an aws block. Correct --template.`);
    const { role, instanceProfile, subnets, securityGroups, metadataOptions, cni, associatePublicIPAddress } =
      spec.aws;
    const aws = {
      role,
      instanceProfile,
      subnets,
      securityGroups,
      metadataOptions,
      cni,
      associatePublicIPAddress,
    };
    const { image, kubelet, userData, tags } = spec;
    const disk = { kmsKeyID: spec.disks?.[0]?.kmsKeyID };
    return new Scenario(own, (size: string) => ({
      image,
      kubelet,
      userData,
      tags,
      aws,
      disks: [{ ...disk, size }],
    }));
  }

  /** Whether each step passed. */
  async run(signal: AbortSignal) {
    const step = (title: string, work: () => Promise<unknown>) =>
      work().then(
        () => (console.log(`ok    ${title}`), true),
        (error) => (console.log(`FAIL  ${title}: ${messageOf(error)}`), false),
      );
    const launched = await step('launches two nodes for pending pods', () => this.#launch(signal));
    const rolled = launched && (await step('rolls them to a larger disk', () => this.#roll(signal)));
    return [
      ...[launched, rolled],
      await step('removes the pool', () => this.#remove()),
      await step('leaves no instance and no volume', () => this.#verify()),
    ];
  }

  async #launch(signal: AbortSignal) {
    const { client, image, soak } = this.#own;
    const { name } = this;
    const selector = { matchLabels: { app: name } };
    await client.create(NodeTemplate, { metadata: { name }, spec: this.#spec('30Gi') });
    await client.create(NodePool, {
      metadata: { name },
      spec: {
        templateRef: { name },
        requirements: [{ key: labels.instanceType, operator: 'In', values: types }],
        taints: [{ key: name, effect: 'NoSchedule' }],
        limits: { nodes: 2 },
        rollout: { settle: '1s', soak, maxSurge: 1 },
        disruption: { budgets: [{ nodes: '100%' }], drainTimeout: '2m' },
      },
    });
    const pod = {
      nodeSelector: { [labels.pool]: name },
      tolerations: [{ key: name, operator: 'Exists' }],
      affinity: {
        podAntiAffinity: {
          requiredDuringSchedulingIgnoredDuringExecution: [
            { topologyKey: labels.hostname, labelSelector: selector },
          ],
        },
      },
      terminationGracePeriodSeconds: 1,
      containers: [{ name: 'pause', image, resources: { requests: { cpu: '10m', memory: '16Mi' } } }],
    };
    const template = { metadata: { labels: selector.matchLabels }, spec: pod };
    await client.create(Deployment, {
      metadata: { name, namespace },
      spec: { replicas: 2, selector, template },
    });
    await this.#until(minutes.launch, signal, () => this.#podsNotReady());
  }

  async #roll(signal: AbortSignal) {
    const { client } = this.#own;
    const before = (await this.#claims()).map(({ metadata }) => metadata.name);
    await client.patch(NodeTemplate, { metadata: { name: this.name } }, { spec: this.#spec('31Gi') });
    await this.#until(minutes.roll, signal, async () => {
      const left = (await this.#claims()).filter(({ metadata }) => before.includes(metadata.name));
      return left.length > 0 ? `${left.length} old nodes to go` : this.#podsNotReady();
    });
  }

  async #remove() {
    const { client } = this.#own;
    const { name } = this;
    await this.#until(minutes.remove, undefined, async () => {
      await client.delete(Deployment, { metadata: { name, namespace } });
      for (const kind of [NodePool, NodeTemplate]) await client.delete(kind, { metadata: { name } });
      const nodes = await client.list(Node, { labelSelector: `${labels.pool}=${name}` });
      const left = [
        await client.get(NodePool, name),
        await client.get(NodeTemplate, name),
        ...(await this.#claims()),
        ...nodes,
      ];
      return left.some(Boolean) && `the NodePool and the NodeTemplate ${name}, and their nodes, to go`;
    });
  }

  async #verify() {
    const { ec2 } = this.#own;
    const Filters = [{ Name: 'tag:poolwright.dev/pool', Values: [this.name] }];
    await this.#until(minutes.verify, undefined, async () => {
      const left = [];
      for (let NextToken, isFirst = true; isFirst || NextToken; isFirst = false) {
        const page = await ec2.describeInstances({ Filters, NextToken });
        const instances = (page.Reservations ?? []).flatMap(({ Instances = [] }) => Instances);
        left.push(
          ...instances.filter(({ State }) => State.Name !== 'terminated').map(({ InstanceId }) => InstanceId),
        );
        ({ NextToken } = page);
      }
      left.push(...((await ec2.describeVolumes({ Filters })).Volumes ?? []).map(({ VolumeId }) => VolumeId));
      return left.length > 0 && `the end of ${left.join(', ')}, which you must now remove by hand`;
    });
  }

  #claims() {
    return this.#own.client.list(NodeClaim, { labelSelector: `${labels.pool}=${this.name}` });
  }

  async #podsNotReady() {
    const pods = await this.#own.client.list(Pod, { namespace, labelSelector: `app=${this.name}` });
    const ready = pods.filter(
      ({ metadata, status }) =>
        !metadata.deletionTimestamp &&
        status?.conditions?.some((it) => it.type === 'Ready' && it.status === 'True'),
    );
    return ready.length < 2 && `two Ready pods, of which there are ${ready.length}`;
  }

  /** `awaited` gives what is still missing. With a signal, it also gives up once the stated terms are broken. */
  async #until(limit: number, signal: AbortSignal | undefined, awaited: () => Promise<string | false>) {
    for (const deadline = Date.now() + limit * minute; ; await sleep(1000)) {
      signal?.throwIfAborted();
      const missing = await awaited().catch((error) => `an answer, after ${messageOf(error)}`);
      const prices = (await this.#claims().catch(() => [])).flatMap(({ status }) => status?.price ?? []);
      this.cost += (prices.reduce((a, b) => a + b, 0) * (Date.now() - this.#costAt)) / (60 * minute);
      this.#costAt = Date.now();
      if (signal && (prices.length > 3 || prices.some((price) => price > mostPrice)))
        throw new Error(`its machines cost ${prices.join(', ')} an hour, which is more than was stated`);
      if (!missing) return;
      if (Date.now() > deadline) throw new Error(`after ${limit} minutes it still waits for ${missing}`);
    }
  }
}
