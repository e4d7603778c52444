import { digest, kubeletFaults, skewFault, type TemplateSpec } from '../../../crds/index.js';
import type { Context } from '../../sdk/index.js';
import { type Cloud, type Images, type Network, TemplateRejected } from '../../cloud/cloud.js';

export type Resolution =
  { readonly images: Images; readonly network?: Network } | { readonly rejected: string };

/** Asks the cloud once for each template until `forget`, so that pools and templates see the same answer. */
export class ImageResolver {
  readonly #cloud: Cloud;
  readonly #known = new Map<string, Resolution>();

  constructor(cloud: Cloud) {
    this.#cloud = cloud;
  }

  /** A rejected template is an answer. Any other error may be temporary, and is thrown. */
  async resolve(template: TemplateSpec, { client, signal }: Context): Promise<Resolution> {
    const key = digest(template, 32);
    let resolution = this.#known.get(key);
    try {
      const [fault] = kubeletFaults(template);
      if (fault) throw new TemplateRejected(fault.cause, fault);
      if (!resolution && template.image.kubernetesVersion !== undefined) await checkSkew(template, client);
      resolution ??= {
        images: await this.#cloud.resolve(template, signal),
        network: await this.#cloud.network?.(template, signal),
      };
    } catch (error) {
      if (!(error instanceof TemplateRejected)) throw error;
      resolution = { rejected: error.message };
    }
    this.#known.set(key, resolution);
    return resolution;
  }

  forget(): void {
    this.#known.clear();
  }
}

async function checkSkew(template: TemplateSpec, client: Context['client']): Promise<void> {
  const { gitVersion } = await client.request<{ gitVersion: string }>({ path: '/version' });
  const fault = skewFault(template, gitVersion);
  if (fault) throw new TemplateRejected(fault.cause, fault);
}
