import { annotations } from '../../../crds/index.js';
import { addAmounts } from '../../snapshot/pod-requests.js';
import type { Cluster } from '../../snapshot/cluster.js';
import { byName } from '../../snapshot/metadata.js';
import type { PodRecord, PodVolume } from '../../snapshot/pod.js';
import { matches, nodeNameField, type NodeTerms } from '../../snapshot/selectors.js';
import type {
  Attachment,
  VolumeClaimRequest,
  StorageClassRecord,
  VolumeClaimRecord,
  VolumeRecord,
} from '../../snapshot/storage.js';
import { groupBy, memo } from '../../snapshot/collections.js';
import { localStorageName } from '../fleet/local-storage.js';

/** Why no node can help a pod. */
export interface Problem {
  readonly reason: string;
  readonly message: string;
}

/** A waiting claim that may take a volume which exists already. */
export interface VolumeChoice {
  readonly volumeClaim: string;
  /** Equal for claims that may take the same volumes. */
  readonly id: string;
  /** Smallest first. */
  readonly freeVolumes: readonly VolumeRecord[];
  /** Where the class can make a volume instead, if it can. */
  readonly provision?: readonly NodeTerms[];
}

export interface VolumeNeeds {
  problem?: Problem;
  /** The node must match each. */
  readonly topology: { readonly volumeClaim: string; readonly terms: NodeTerms }[];
  readonly attachments: Attachment[];
  /** Those of `attachments` that other pods use too. */
  readonly shared: Attachment[];
  readonly choices: VolumeChoice[];
  /**
   * The ephemeral volumes of a running pod's successor, where their driver publishes its free capacity. The scheduler
   * checks each by itself, so a move must add them up, or its last pod would wait for a volume that cannot be made.
   */
  readonly scratch: { readonly className: string; readonly size: number }[];
  /** What its new volumes would take of a new node's own storage. See `fleet/local-storage.ts`. */
  readonly local: Record<string, number>;
  /** Claims that one node at a time can mount, and that other pods use too. */
  readonly oneNode: string[];
  /** ReadWriteOncePod claims that other pods use too. */
  readonly onePod: string[];
}

const emptyNeeds = (): VolumeNeeds => ({
  topology: [],
  attachments: [],
  shared: [],
  choices: [],
  scratch: [],
  local: {},
  oneNode: [],
  onePod: [],
});
const noNeeds = emptyNeeds();

/** Turns pods' volumes into what they ask of a node, as the scheduler's volume plugins do. */
export class Volumes {
  readonly #cluster: Cluster;
  readonly #defaultClass: StorageClassRecord | undefined;
  readonly #freeVolumes = new Map<string, VolumeRecord[]>();
  readonly #provisioning = new Map<string, NodeTerms[]>();
  #byClaim: Map<string | undefined, VolumeRecord[]> | undefined;
  #attachedTo: Map<string, { volume?: string }[]> | undefined;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
    this.#defaultClass = [...cluster.storageClasses.values()]
      .filter((c) => c.isDefault)
      .sort((a, b) => b.createdAt - a.createdAt || byName(a, b))[0];
  }

  classOf({ className }: VolumeClaimRequest): StorageClassRecord | undefined {
    return className === undefined ? this.#defaultClass : this.#cluster.storageClasses.get(className);
  }

  /** What counts against the attach limits of the node that the pod is bound to. */
  held(pod: PodRecord): Attachment[] {
    return pod.volumes.flatMap((volume) => {
      const volumeClaim = this.#cluster.volumeClaims.get(volume.volumeClaim ?? '');
      return volume.inline ?? (volumeClaim && this.#attachment(volumeClaim.name, volumeClaim)) ?? [];
    });
  }

  /** A volume that a waiting claim takes counts against later pods, even where its class names no driver. */
  onceBound({ attachments }: VolumeNeeds, taken: Readonly<Record<string, string>> | undefined): Attachment[] {
    if (!taken) return attachments;
    const uncounted = Object.entries(taken).filter(
      ([volumeClaim]) => !attachments.some(({ id }) => id === `claim ${volumeClaim}`),
    );
    return [
      ...attachments,
      ...uncounted.flatMap(([, volume]) => this.#cluster.volumes.get(volume)?.attachment ?? []),
    ];
  }

  /** The scheduler also counts a volume that is still attached after its pod has gone. */
  attachedTo(node: string): Attachment[] {
    this.#attachedTo ??= groupBy(this.#cluster.attachments.values(), (attachment) => attachment.node);
    return (this.#attachedTo.get(node) ?? []).flatMap(
      ({ volume }) => this.#cluster.volumes.get(volume ?? '')?.attachment ?? [],
    );
  }

  /** For a bound pod, what its successor will need. */
  needs(pod: PodRecord): VolumeNeeds {
    if (pod.volumes.length === 0) return noNeeds;
    const needs = emptyNeeds();
    for (const volume of new Map(
      pod.volumes.map((each) => [each.volumeClaim ?? each.inline?.id, each]),
    ).values()) {
      if (volume.inline) needs.attachments.push(volume.inline);
      else needs.problem ??= this.#addClaim(needs, pod, volume);
    }
    return needs;
  }

  #addClaim(
    needs: VolumeNeeds,
    pod: PodRecord,
    { volumeClaim: name = '', ephemeral }: PodVolume,
  ): Problem | undefined {
    const volumeClaim = ephemeral && pod.node ? undefined : this.#cluster.volumeClaims.get(name);
    const problem = (reason: string, message: string): Problem => ({
      reason,
      message: `the claim ${name} ${message}`,
    });
    const request = volumeClaim ?? ephemeral;
    if (!request) return problem('ClaimMissing', 'does not exist; create it, or correct the name');
    if (volumeClaim?.deleting)
      return problem('ClaimDeleting', 'is being deleted; recreate it once it has gone');
    if (volumeClaim?.lost)
      return problem(
        'ClaimLost',
        `has lost its volume ${volumeClaim.volumeName ?? ''}; restore the volume, or recreate the claim`,
      );
    if (ephemeral && volumeClaim && volumeClaim.ownerUid !== pod.uid)
      return problem('ClaimNotOwned', 'belongs to another pod; delete it, or rename the volume');

    const attachment = this.#attachment(name, request);
    if (attachment) needs.attachments.push(attachment);
    if (this.#cluster.pods.using(name).size > 1) {
      if (attachment) needs.shared.push(attachment);
      if (request.accessModes.includes('ReadWriteOncePod')) needs.onePod.push(name);
      else if (request.accessModes.every((mode) => mode === 'ReadWriteOnce')) needs.oneNode.push(name);
    }
    const confine = (topology: readonly NodeTerms[]): Problem | undefined =>
      void needs.topology.push(...topology.map((terms) => ({ volumeClaim: name, terms })));

    if (volumeClaim?.volumeName) {
      const volume = this.#cluster.volumes.get(volumeClaim.volumeName);
      if (!volumeClaim.bindCompleted)
        return problem(
          'ClaimUnbound',
          `is not yet bound to the volume ${volumeClaim.volumeName}; check that the two match`,
        );
      return volume
        ? confine(volume.topology)
        : problem('VolumeMissing', `is bound to the volume ${volumeClaim.volumeName}, which does not exist`);
    }
    const storageClass = this.classOf(request);
    if (!storageClass) {
      return request.className
        ? problem(
            'StorageClassMissing',
            `names the StorageClass ${request.className}, which does not exist; create it, or correct the name`,
          )
        : problem(
            'ClaimUnbound',
            'is unbound and has no StorageClass; give it one, or create a volume for it',
          );
    }
    if (!storageClass.waitsForConsumer) {
      return (
        volumeClaim &&
        problem(
          'ClaimUnbound',
          `is unbound, and its class ${storageClass.name} binds at once, without a node; check the provisioner`,
        )
      );
    }

    const provision =
      storageClass.driver === undefined ? undefined : this.#whereToProvision(storageClass, request.size);
    if (volumeClaim?.selectedNode && !this.#cluster.nodes.has(volumeClaim.selectedNode)) {
      const [namespace = '', own = ''] = name.split('/');
      return problem(
        'ClaimNodeGone',
        `is promised to the node ${volumeClaim.selectedNode}, which no longer exists; free it with \`kubectl annotate -n ${namespace} pvc ${own} ${annotations.selectedNode}-\``,
      );
    }
    if (volumeClaim?.selectedNode)
      return confine([
        [[{ key: nodeNameField, operator: 'In', values: [volumeClaim.selectedNode] }]],
        ...(provision ?? [[]]),
      ]);
    if (provision?.length === 0) return undefined;
    const choice = this.#choice(
      name,
      volumeClaim?.uid,
      { ...request, className: storageClass.name },
      provision,
    );
    if (choice.freeVolumes.length > 0) return void needs.choices.push(choice);
    // The pods of a node that is down lose nothing by a move that works for only some of them.
    const isRunning = this.#cluster.nodes.get(pod.node ?? '')?.ready === true;
    if (this.#cluster.csiDrivers.get(storageClass.driver ?? '')?.tracksCapacity) {
      addAmounts(needs.local, { [localStorageName(storageClass.name)]: request.size });
      if (ephemeral && isRunning) needs.scratch.push({ className: storageClass.name, size: request.size });
    }
    return provision
      ? confine(provision)
      : problem(
          'NoVolume',
          `matches no free volume, and its class ${storageClass.name} cannot make one; create a volume`,
        );
  }

  #attachment(
    claimName: string,
    volumeClaim: VolumeClaimRequest & Pick<VolumeClaimRecord, 'volumeName'>,
  ): Attachment | undefined {
    const volume = this.#cluster.volumes.get(volumeClaim.volumeName ?? '');
    if (volume) return volume.attachment;
    const driver = this.classOf(volumeClaim)?.driver;
    return driver === undefined ? undefined : { driver, id: `claim ${claimName}` };
  }

  #whereToProvision({ name, driver = '', topology }: StorageClassRecord, size: number): NodeTerms[] {
    return memo(this.#provisioning, `${name} ${size}`, () => {
      const allowed = topology ? [topology] : [];
      if (!this.#cluster.csiDrivers.get(driver)?.tracksCapacity) return allowed;
      const roomy = [...this.#cluster.capacities.values()].flatMap((c) =>
        c.className === name && c.largest >= size && c.nodes ? [c.nodes] : [],
      );
      const onNewNode = [{ key: localStorageName(name), operator: 'Gte', values: [String(size)] }];
      return [...allowed, [...roomy, onNewNode]];
    });
  }

  #choice(
    volumeClaim: string,
    uid: string | undefined,
    request: VolumeClaimRequest,
    provision: NodeTerms[] | undefined,
  ): VolumeChoice {
    const { className, size, accessModes, volumeMode, selector } = request;
    this.#byClaim ??= groupBy(this.#cluster.volumes.values(), (volume) => volume.volumeClaim);
    const suits = (volume: VolumeRecord): boolean =>
      volume.className === className && volume.size >= size && volume.volumeMode === volumeMode;
    const reserved = this.#byClaim
      .get(volumeClaim)
      ?.filter((volume) => suits(volume) && (volume.volumeClaimUid ?? uid) === uid)
      .sort(byName)[0];
    if (reserved) return { volumeClaim, id: reserved.name, freeVolumes: [reserved], provision };
    const id = JSON.stringify([className, size, accessModes, volumeMode, selector]);
    const freeVolumes = memo(this.#freeVolumes, id, () =>
      (this.#byClaim?.get(undefined) ?? [])
        .filter(
          (v) =>
            v.available &&
            suits(v) &&
            accessModes.every((mode) => v.accessModes.includes(mode)) &&
            matches(selector ?? [], v.labels),
        )
        .sort((a, b) => a.size - b.size || byName(a, b)),
    );
    return { volumeClaim, id, freeVolumes, provision };
  }
}
