// One Cluster in its management cluster: whether it may be acted on, and the kinds that its objects refer to.
import {
  ApiError,
  type Client,
  type Clock,
  CustomResourceDefinition,
  defineKind,
  hasCode,
  type Kind,
  type KubeObject,
} from '../../sdk/index.js';
import { TemplateRejected } from '../cloud.js';
import { Unusable } from './instance-type.js';
import { Cluster, group, type Reference } from './kinds.js';
import { kubeconfigFlag, namespaceFlag } from './provider.js';

/** The Cluster is missing, paused or being deleted. Its Machines may then be on the move, so no answer about them counts. */
export class ClusterUnavailable extends Error {}

const kindLifeMs = 10 * 60_000;

export class Management {
  readonly #kinds = new Map<string, { kind: Kind; until: number }>();

  constructor(
    readonly client: Client,
    readonly clusterName: string,
    readonly namespace: string,
    readonly clock: Clock,
  ) {}

  /** Throws ClusterUnavailable. */
  async cluster(signal: AbortSignal): Promise<Cluster> {
    const { client, clusterName, namespace } = this;
    const cluster = await client.with({ signal }).get(Cluster, clusterName, namespace);
    const title = `The Cluster ${namespace}/${clusterName}`;
    if (!cluster)
      throw new ClusterUnavailable(
        `${title} does not exist at ${client.server}, or Cluster API there is older than 1.11. Correct --cluster-name, ${namespaceFlag} or ${kubeconfigFlag}.`,
      );
    if (cluster.metadata.deletionTimestamp)
      throw new ClusterUnavailable(`${title} is being deleted. Cluster API ends its machines.`);
    if (cluster.spec?.paused || `${group}/paused` in (cluster.metadata.annotations ?? {}))
      throw new ClusterUnavailable(
        `${title} is paused, so no machine is launched or ended. Wait for the move to end, or unpause it.`,
      );
    return cluster;
  }

  /** In the newest version that keeps Cluster API's contract. Throws Unusable. */
  async kindOf<T extends KubeObject>(
    { apiGroup, kind }: Omit<Reference, 'name'>,
    signal: AbortSignal,
  ): Promise<Kind<T>> {
    const plural = `${kind
      .toLowerCase()
      .replace(/([^aeiou])y$/, '$1ie')
      .replace(/(s|x|ch)$/, '$1e')}s`;
    const name = `${plural}.${apiGroup}`;
    let known = this.#kinds.get(name);
    if (!known || known.until <= this.clock.monotonic()) {
      const { labels = {} } =
        (await this.client.with({ signal }).get(CustomResourceDefinition, name))?.metadata ?? {};
      const versions = (labels[`${group}/v1beta2`] ?? labels[`${group}/v1beta1`])?.split('_') ?? [];
      const version = versions
        .sort((a, b) => rankOf(a).localeCompare(rankOf(b), 'en', { numeric: true }))
        .at(-1);
      if (!version) throw new Unusable(`no CRD ${name} has the label ${group}/v1beta2; install its provider`);
      known = {
        kind: defineKind({ group: apiGroup, version, kind, plural, namespaced: true }),
        until: this.clock.monotonic() + kindLifeMs,
      };
      this.#kinds.set(name, known);
    }
    return known.kind as Kind<T>;
  }

  /** Gives nothing if the name is taken. Throws TemplateRejected for what the server or a webhook finds invalid. */
  async create<T extends KubeObject>(
    kind: Kind<T>,
    object: KubeObject,
    signal: AbortSignal,
    isSecret = false,
  ): Promise<T | undefined> {
    try {
      return (await this.client.with({ signal }).create(kind as Kind, object)) as T;
    } catch (error) {
      if (hasCode(error, 409)) return undefined;
      if (!(error instanceof ApiError) || error.code === 0) throw error;
      // A refusal quotes the values at fault, so for bootstrap data only their fields are named.
      const fields = error.causes.flatMap(({ field }) => (field ? field : []));
      const cause = isSecret ? [`${error.code} ${error.reason}`, ...fields].join(', ') : error.message;
      const problem = `The management cluster refused the ${kind.kind} ${object.metadata.name} (${cause})`;
      if ([400, 422].includes(error.code) || error.message.startsWith('admission webhook'))
        throw new TemplateRejected(problem, { fix: 'correct the MachineDeployment or its templates' });
      // eslint-disable-next-line preserve-caught-error -- It may quote a secret.
      throw new Error(`${problem}.`);
    }
  }
}

/** `v1alpha4` comes before `v1beta1`, and that before `v1`. */
const rankOf = (version: string): string => (/^v\d+$/.test(version) ? `${version}stable` : version);
