// The images that a template names: a release, exact ids, or a search.
import type { BlockDeviceMapping, Filter, Image } from '@aws-sdk/client-ec2';
import type { TemplateSpec } from '../../../crds/index.js';
import { type Images, TemplateRejected } from '../cloud.js';
import { Recall } from '../recall.js';
import { type Api, codeOf, isDenied } from './api.js';
import { checkRoot, disksOf, gibOf, usualRoot } from './disks.js';
import { architectures, gpuResource, neuronResource, type Shape } from './instance-type.js';
import type { Lookup } from './lookup.js';
import { stack } from './optional.js';
import { isRelease, reject } from './settings.js';
import { tagFilters } from './tags.js';

type Selector = NonNullable<TemplateSpec['image']['selector']>[number];

/** What a launch must know of an image. */
export interface BootImage {
  readonly id: string;
  readonly root: string;
  readonly mappings: readonly BlockDeviceMapping[];
}

export interface Resolved {
  readonly images: Images;
  readonly warnings: readonly string[];
}

/** What follows an architecture in the name of the image for the type, where it needs drivers that not all images have. */
export function variantFor({ capacity }: Shape, { image }: TemplateSpec): 'nvidia' | 'neuron' | undefined {
  if (gpuResource in capacity) return 'nvidia';
  return neuronResource in capacity && (image.family !== 'bottlerocket' || image.ids) ? 'neuron' : undefined;
}

const keyOf = ({ image, disks }: TemplateSpec): string => JSON.stringify([image, disks]);

export class ImageLookup {
  readonly #api: Api;
  readonly #lookup: Lookup;
  readonly #parameterRoot: string;
  readonly #resolved: Recall<Resolved>;
  readonly #bootImages: Recall<BootImage>;

  constructor(api: Api, lookup: Lookup, parameterRoot = '/aws/service') {
    this.#api = api;
    this.#lookup = lookup;
    this.#parameterRoot = parameterRoot;
    this.#resolved = new Recall(api.clock, 10 * 60_000);
    this.#bootImages = new Recall(api.clock, 60 * 60_000);
  }

  /** Throws TemplateRejected. */
  today(template: TemplateSpec, signal: AbortSignal): Promise<Resolved> {
    this.#resolved.forget(keyOf(template));
    return this.lately(template, signal);
  }

  /** As `today`, up to ten minutes ago. */
  lately(template: TemplateSpec, signal: AbortSignal): Promise<Resolved> {
    return this.#resolved.get(keyOf(template), () => this.#resolve(template, signal));
  }

  /** Throws TemplateRejected. */
  bootImage(id: string, signal: AbortSignal): Promise<BootImage> {
    return this.#bootImages.get(id, async () => {
      const [found] = await this.#describe([byId(id)], signal);
      if (!found) this.#notAvailable(id);
      return { id, root: found.RootDeviceName ?? usualRoot, mappings: found.BlockDeviceMappings ?? [] };
    });
  }

  async #resolve(template: TemplateSpec, signal: AbortSignal): Promise<Resolved> {
    const { ids, selector } = template.image;
    const warnings: string[] = [];
    const named: Images = ids
      ? { ...ids }
      : await (selector ? this.#selected(selector, warnings, signal) : this.#released(template, signal));
    const described = await this.#describe([byId(...Object.values(named))], signal);
    const usable = Object.entries(named).filter(([variant, id]) => {
      try {
        this.#check(template, variant, described.find(({ ImageId }) => ImageId === id) ?? { ImageId: id });
        return true;
      } catch (error) {
        // Nobody asked for this variant, and most pools never launch it.
        if (!(error instanceof TemplateRejected && isRelease(template) && variant.includes('-'))) throw error;
        warnings.push(
          `no machine is launched that needs the image for ${variant}: ${error.problem}; ${error.fix ?? ''}`,
        );
        return false;
      }
    });
    return { images: Object.fromEntries(usable), warnings };
  }

  #check(template: TemplateSpec, variant: string, image: Image): void {
    const { ImageId: id = '', RootDeviceName: root, BlockDeviceMappings = [] } = image;
    if (image.State !== 'available') this.#notAvailable(id);
    if (architectures[image.Architecture ?? ''] !== variant.split('-')[0])
      reject(['image', 'ids'], `The image ${id} is not for ${variant}`, 'correct image.ids');
    checkRoot(template, root);
    for (const disk of disksOf(template, root)) {
      const least = BlockDeviceMappings.find((it) => it.DeviceName === disk.device)?.Ebs?.VolumeSize ?? 0;
      if (gibOf(disk) < least && disk.snapshotID === undefined)
        reject(['disks'], `The image ${id} needs ${least}Gi on ${disk.device}`, 'enlarge that disk');
    }
  }

  #notAvailable(id: string): never {
    const problem = `The image ${id} is not available in ${this.#api.region}`;
    return reject(['image'], problem, 'correct image, or share it with this account');
  }

  async #describe(Filters: Filter[], signal: AbortSignal, Owners?: string[]): Promise<Image[]> {
    const request = { Filters, Owners, IncludeDeprecated: true, MaxResults: 1000 };
    return (await this.#api.pages('ec2:DescribeImages', request, signal)).flatMap(
      (page) => page.Images ?? [],
    );
  }

  async #parameter(Name: string, signal: AbortSignal): Promise<string | undefined> {
    try {
      return (await this.#api.call('ssm:GetParameter', { Name }, signal)).Parameter?.Value;
    } catch (error) {
      if (!/^Parameter(Version)?NotFound/.test(codeOf(error))) throw error;
      return undefined;
    }
  }

  async #released({ image }: TemplateSpec, signal: AbortSignal): Promise<Images> {
    const { family, version, kubernetesVersion } = image;
    const minor = kubernetesVersion ?? (await this.#lookup.cluster(signal)).version;
    const pathOf = (arch: string, variant: string): string => {
      if (family === 'bottlerocket')
        return `bottlerocket/aws-k8s-${minor}${variant === 'nvidia' ? '-nvidia' : ''}/${arch}/${version.replace(/^v/, '')}`;
      const release =
        version === 'latest'
          ? 'recommended'
          : `amazon-eks-node-al2023-${arch}-${variant}-${minor}-${version}`;
      return `eks/optimized-ami/${minor}/amazon-linux-2023/${arch}/${variant}/${release}`;
    };
    const images: Record<string, string> = {};
    for (const [arch, ours] of Object.entries(architectures)) {
      const hasNeuron = family === 'al2023' && ours === 'amd64';
      for (const variant of ['standard', 'nvidia', ...(hasNeuron ? ['neuron'] : [])]) {
        const id = await this.#parameter(`${this.#parameterRoot}/${pathOf(arch, variant)}/image_id`, signal);
        if (id) images[variant === 'standard' ? ours : `${ours}-${variant}`] = id;
      }
    }
    if (Object.keys(images).length > 0) return images;
    const problem = `${family} has no release ${version} for Kubernetes ${minor} in ${this.#api.region}`;
    return reject(['image', 'version'], problem, 'correct image.version');
  }

  /** For each architecture the newest, of those that are not deprecated if there are any. */
  async #selected(selectors: readonly Selector[], warnings: string[], signal: AbortSignal): Promise<Images> {
    const all: Image[] = [];
    for (const [index, selector] of selectors.entries()) {
      const matched = (await this.#matching(selector, index, signal)).filter(
        ({ State, Architecture = '', Platform }) =>
          State === 'available' && Architecture in architectures && !Platform,
      );
      if (matched.length === 0)
        warnings.push(`image.selector[${index}] matches no image; correct or remove it`);
      all.push(...matched);
    }
    if (all.length === 0)
      reject(
        ['image', 'selector'],
        `image.selector matches no image in ${this.#api.region}`,
        "correct it, and give the owner of another account's image",
      );
    const now = this.#api.clock.now();
    const rankOf = ({ DeprecationTime = '', CreationDate = '', ImageId = '' }: Image): string =>
      `${Date.parse(DeprecationTime) <= now ? 0 : 1} ${CreationDate} ${ImageId}`;
    const bestLast = all.sort((a, b) => (rankOf(a) < rankOf(b) ? -1 : 1));
    return Object.fromEntries(
      bestLast.map(({ Architecture = '', ImageId = '' }) => [architectures[Architecture] ?? '', ImageId]),
    );
  }

  async #matching(
    { name, tags, owner, ...rest }: Selector,
    index: number,
    signal: AbortSignal,
  ): Promise<Image[]> {
    const refuse = (cause: string, fix: string): never =>
      reject(['image', 'selector', index], `image.selector[${index}]: ${cause}`, fix);
    if (owner !== undefined && !/^(\d{12}|self|amazon|aws-marketplace)$/.test(owner))
      refuse('EC2 knows no such owner', 'give an account id, self, amazon or aws-marketplace');
    let { id } = rest;
    if (rest.ssmParameter !== undefined) {
      id = await this.#parameter(rest.ssmParameter, signal).catch((error: unknown) => {
        if (!isDenied(codeOf(error))) throw error;
        return refuse('its parameter may not be read', `add it to ImageParameterArns of ${stack}`);
      });
      if (id === undefined) return [];
      // The value is not shown, as a parameter that was named by mistake may be a secret.
      if (!/^ami-\w+$/.test(id)) refuse('its parameter holds no image id', 'correct ssmParameter');
    }
    const filters = [
      ...(id === undefined ? [] : [byId(id)]),
      ...(name === undefined ? [] : [{ Name: 'name', Values: [name] }]),
      ...tagFilters(tags),
    ];
    // Anyone can publish an image under any name. Only this account can give one a tag that this account sees.
    const trusted = name !== undefined && id === undefined ? ['self', 'amazon'] : undefined;
    return this.#describe(filters, signal, owner === undefined ? trusted : [owner]);
  }
}

const byId = (...ids: string[]): Filter => ({ Name: 'image-id', Values: [...new Set(ids)] });
