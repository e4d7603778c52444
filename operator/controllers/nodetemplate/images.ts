import { digest, kubeletFaults, skewFault, type TemplateSpec } from '../../../crds/index.js';
import type { Context } from '../../sdk/index.js';
import { type Cloud, type Images, type Network, TemplateRejected } from '../../cloud/cloud.js';

interface Rejection {
  readonly rejected: string;
}
export type Resolution = { readonly images: Images; readonly network?: Network } | Rejection;

/** Asks the cloud once for each template until it is told to forget, so that pools and templates see the same answer. */
export class ImageResolver {
  readonly #cloud: Cloud;
  readonly #images = new Map<string, { readonly images: Images } | Rejection>();
  readonly #networks = new Map<string, { readonly network?: Network } | Rejection>();

  constructor(cloud: Cloud) {
    this.#cloud = cloud;
  }

  /** A rejected template is an answer. Any other error may be temporary, and is thrown. */
  async resolve(template: TemplateSpec, { client, signal }: Context): Promise<Resolution> {
    const key = digest(template, 32);
    const images = await answer(this.#images, key, async () => {
      const [fault] = kubeletFaults(template);
      if (fault) throw new TemplateRejected(fault.cause, fault);
      if (template.image.kubernetesVersion !== undefined) await checkSkew(template, client);
      return { images: await this.#cloud.resolve(template, signal) };
    });
    if ('rejected' in images) return images;
    const network = await answer(this.#networks, key, async () => ({
      network: await this.#cloud.network?.(template, signal),
    }));
    return 'rejected' in network ? network : { ...images, ...network };
  }

  forget(): void {
    this.#images.clear();
    this.forgetNetworks();
  }

  /** Reservations fill and zones shift far sooner than images change. */
  forgetNetworks(): void {
    this.#networks.clear();
  }
}

async function answer<T>(
  known: Map<string, T | Rejection>,
  key: string,
  ask: () => Promise<T>,
): Promise<T | Rejection> {
  const found =
    known.get(key) ??
    (await ask().catch((error: unknown) => {
      if (!(error instanceof TemplateRejected)) throw error;
      return { rejected: error.message };
    }));
  known.set(key, found);
  return found;
}

async function checkSkew(template: TemplateSpec, client: Context['client']): Promise<void> {
  const { gitVersion } = await client.request<{ gitVersion: string }>({ path: '/version' });
  const fault = skewFault(template, gitVersion);
  if (fault) throw new TemplateRejected(fault.cause, fault);
}
