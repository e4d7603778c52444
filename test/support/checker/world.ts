import type { KubeObject, Node, Pod } from '../../../crds/kubernetes.js';

export const nameOf = ({ metadata }: KubeObject): string =>
  metadata.namespace ? `${metadata.namespace}/${metadata.name}` : metadata.name;

const isFinished = (pod: Pod): boolean => ['Succeeded', 'Failed'].includes(pod.status?.phase);

export const isPending = (pod: Pod): boolean =>
  !pod.spec.nodeName &&
  !pod.spec.schedulingGates?.length &&
  !pod.metadata.deletionTimestamp &&
  !isFinished(pod);

/** Raw Kubernetes objects by kind and name. An object is replaced, never changed, so copies are cheap. */
export class World {
  readonly #kinds = new Map<string, Map<string, KubeObject>>();

  constructor(objects: Iterable<KubeObject> = []) {
    this.put(...objects);
  }

  put(...objects: KubeObject[]): this {
    for (const object of objects) {
      if (!this.#kinds.has(object.kind)) this.#kinds.set(object.kind, new Map());
      this.#kinds.get(object.kind).set(nameOf(object), object);
    }
    return this;
  }

  remove(...objects: KubeObject[]): this {
    for (const object of objects) this.#kinds.get(object.kind)?.delete(nameOf(object));
    return this;
  }

  get(kind: string, name: string) {
    return this.#kinds.get(kind)?.get(name);
  }

  all(kind: string) {
    return [...(this.#kinds.get(kind)?.values() ?? [])];
  }

  objects(): KubeObject[] {
    return [...this.#kinds.keys()].flatMap((kind) => this.all(kind));
  }

  copy(): World {
    return new World(this.objects());
  }

  /** The pods that hold room on the node. Terminating ones do, and finished ones do not. */
  podsOn(node: Node): Pod[] {
    return this.all('Pod').filter((pod) => pod.spec.nodeName === node.metadata.name && !isFinished(pod));
  }

  /** Every pod that holds room, with its node. */
  residents(): { pod: Pod; node: Node }[] {
    return this.all('Pod')
      .map((pod) => ({ pod, node: this.get('Node', pod.spec.nodeName) }))
      .filter(({ pod, node }) => node && !isFinished(pod));
  }
}
