// Keeps what each image stands for, so that an earlier revision still launches after its templates were changed or
// deleted. A pin is a ConfigMap, which owns a copy of each template. They stay in the management cluster, and the copies
// are of the templates' own kinds, so bootstrap data is readable by nobody new.
import { digest } from '../../../crds/index.js';
import { ConfigMap, type KubeObject } from '../../sdk/index.js';
import { TemplateRejected } from '../cloud.js';
import type { Usable } from './inventory.js';
import { Cluster, ownerLabel, type Reference, type Template } from './kinds.js';
import type { Management } from './management.js';
import type { Recipe } from './manifests.js';

/** A new pin's revision is recorded within moments, and a restore brings revisions back within this time. */
const graceMs = 60 * 60_000;

export interface Pinned extends Pick<Usable, 'infrastructure' | 'bootstrap'> {
  readonly recipe: Recipe;
}

export class Pins {
  readonly #management: Management;
  /** By image, since when this process has seen no use of it. */
  readonly #idleSince = new Map<string, number>();

  constructor(management: Management) {
    this.#management = management;
  }

  #nameOf(image: string): string {
    return `poolwright-${digest([this.#management.clusterName, image], 20)}`;
  }

  /** Finishes what an earlier call left half done. */
  async keep(
    { deployment, image, infrastructure, bootstrap }: Usable,
    cluster: Cluster,
    signal: AbortSignal,
  ): Promise<void> {
    const management = this.#management;
    const { namespace, clusterName } = management;
    const client = management.client.with({ signal });
    const name = this.#nameOf(image);
    const metadataUnder = (
      apiVersion: string,
      kind: string,
      { metadata }: KubeObject,
    ): KubeObject['metadata'] => ({
      ...{ name, namespace, labels: { [ownerLabel]: clusterName } },
      ownerReferences: [{ apiVersion, kind, name: metadata.name, uid: metadata.uid ?? '' }],
    });
    const {
      version,
      infrastructureRef,
      bootstrap: { configRef, dataSecretName },
    } = deployment.spec.template.spec;
    const recipe: Recipe = {
      version,
      infrastructureRef: { ...infrastructureRef, name },
      bootstrap: configRef ? { configRef: { ...configRef, name } } : { dataSecretName },
    };
    const wanted = {
      metadata: metadataUnder(Cluster.apiVersion, Cluster.kind, cluster),
      data: { image, recipe: JSON.stringify(recipe) },
    };
    const stored = (): Promise<ConfigMap | undefined> => client.get(ConfigMap, name, namespace);
    const pin = (await stored()) ?? (await management.create(ConfigMap, wanted, signal)) ?? (await stored());
    if (!pin) throw new Error(`The ConfigMap ${namespace}/${name} was deleted as it was made.`);
    const copy = async (reference: Reference, { spec }: Template, isSecret: boolean): Promise<void> => {
      const kind = await management.kindOf<Template>(reference, signal);
      const object: Template = { metadata: metadataUnder('v1', ConfigMap.kind, pin), spec };
      if (!(await client.get(kind, name, namespace))) await management.create(kind, object, signal, isSecret);
    };
    await copy(infrastructureRef, infrastructure, false);
    if (configRef && bootstrap) await copy(configRef, bootstrap, true);
  }

  /** Throws TemplateRejected. */
  async read(image: string, signal: AbortSignal): Promise<Pinned> {
    const management = this.#management;
    const client = management.client.with({ signal });
    const name = this.#nameOf(image);
    const lost = (kind: string): never => {
      throw new TemplateRejected(
        `The ${kind} ${management.namespace}/${name}, which this revision is built from, has been deleted`,
        {
          fix: 'restore it, or roll to the present templates',
        },
      );
    };
    const text = (await client.get(ConfigMap, name, management.namespace))?.data?.recipe ?? lost('ConfigMap');
    const recipe = JSON.parse(text) as Recipe;
    const copyAt = async (reference: Reference): Promise<Template> =>
      (await client.get(await management.kindOf<Template>(reference, signal), name, management.namespace)) ??
      lost(reference.kind);
    const {
      infrastructureRef,
      bootstrap: { configRef },
    } = recipe;
    return {
      recipe,
      infrastructure: await copyAt(infrastructureRef),
      bootstrap: configRef && (await copyAt(configRef)),
    };
  }

  /** Deletes the pins that nothing has used for an hour. Kubernetes then deletes their copies. */
  async collect(inUse: ReadonlySet<string>, signal: AbortSignal): Promise<void> {
    const { client, clock, namespace, clusterName } = this.#management;
    const now = clock.monotonic();
    for (const pin of await client
      .with({ signal })
      .list(ConfigMap, { namespace, labelSelector: `${ownerLabel}=${clusterName}` })) {
      const image = pin.data?.image ?? '';
      const since = this.#idleSince.get(image) ?? now;
      this.#idleSince.delete(image);
      if (inUse.has(image) || pin.metadata.name !== this.#nameOf(image)) continue;
      if (now - since < graceMs) this.#idleSince.set(image, since);
      else await client.with({ signal }).delete(ConfigMap, pin);
    }
  }
}
