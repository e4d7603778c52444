// Our Machines. Each has its claim's name, so the API server itself refuses a second one.
import { offeringSchema, readRecord } from '../../../crds/index.js';
import { hasCode } from '../../sdk/index.js';
import type { Machine, MachineRef } from '../cloud.js';
import { CapiMachine, group, ownerLabel } from './kinds.js';
import type { Management } from './management.js';
import { offeringAnnotation } from './manifests.js';

/** Written last in a launch. That also wakes Cluster API, which looks for missing clones only twice a minute. */
export const launchedAnnotation = 'poolwright.dev/launched';

/** Set only with our own DELETE, as we have drained by then. Anyone else's DELETE still drains. */
const skipsDrain = `machine.${group}/exclude-node-draining`;
const skipsDetach = `machine.${group}/exclude-wait-for-node-volume-detach`;
const endedAnnotation = 'poolwright.dev/ended';

export class Machines {
  readonly #management: Management;

  constructor(management: Management) {
    this.#management = management;
  }

  isOurs({ metadata, spec }: CapiMachine): boolean {
    const { clusterName } = this.#management;
    return (
      metadata.labels?.[ownerLabel] === clusterName &&
      spec.clusterName === clusterName &&
      offeringAnnotation in (metadata.annotations ?? {})
    );
  }

  /** Whoever's it is. */
  named(name: string, signal: AbortSignal): Promise<CapiMachine | undefined> {
    return this.#management.client.with({ signal }).get(CapiMachine, name, this.#management.namespace);
  }

  /** The Cluster is read last. A move pauses it first, so an answer from the middle of one is never given. */
  async find(claim: string, signal: AbortSignal): Promise<CapiMachine | undefined> {
    const machine = await this.named(claim, signal);
    await this.#management.cluster(signal);
    return machine && this.isOurs(machine) ? machine : undefined;
  }

  async list(signal: AbortSignal): Promise<Machine[]> {
    const { client, namespace, clusterName } = this.#management;
    const all = await client
      .with({ signal })
      .list(CapiMachine, { namespace, labelSelector: `${ownerLabel}=${clusterName}` })
      .catch(async (error: unknown) => {
        if (hasCode(error, 404)) await this.#management.cluster(signal);
        throw error;
      });
    await this.#management.cluster(signal);
    return all.filter((it) => this.isOurs(it)).map(describe);
  }

  async terminate(reference: MachineRef, signal: AbortSignal): Promise<void> {
    const annotations = { [skipsDrain]: 'true', [skipsDetach]: 'true', [endedAnnotation]: 'true' };
    const machine = await this.#change(reference, { annotations }, signal);
    if (machine) await this.#management.client.with({ signal }).delete(CapiMachine, machine);
  }

  async release(reference: MachineRef, signal: AbortSignal): Promise<void> {
    await this.#change(reference, { labels: { [ownerLabel]: null } }, signal);
  }

  async #change(
    { claim, providerID }: MachineRef,
    marks: object,
    signal: AbortSignal,
  ): Promise<CapiMachine | undefined> {
    const machine = await this.find(claim, signal);
    if (!machine || (providerID !== undefined && providerID !== machine.spec.providerID)) return undefined;
    // With its uid, a newer Machine of that name is left alone.
    const metadata = { ...marks, uid: machine.metadata.uid };
    return this.#management.client
      .with({ signal })
      .patch(CapiMachine, machine, { metadata })
      .catch((error: unknown) => {
        if (!hasCode(error, 404)) throw error;
        return undefined;
      });
  }
}

export function describe({ metadata, spec, status }: CapiMachine): Machine {
  const { name, annotations = {}, creationTimestamp = '', deletionTimestamp } = metadata;
  const offering = readRecord(offeringSchema, annotations[offeringAnnotation]) ?? {
    instanceType: '',
    zone: '',
    capacityType: 'on-demand',
    price: 0,
  };
  const known = { claim: name, offering, launchedAt: Date.parse(creationTimestamp) };
  const providerID = spec.providerID || undefined;
  // Cluster API drains a node that someone else deletes, and meanwhile its replacement can launch.
  if (deletionTimestamp)
    return {
      ...known,
      providerID,
      state: providerID && !(endedAnnotation in annotations) ? 'interrupted' : 'terminating',
    };
  if (providerID) return { ...known, providerID, state: 'running' };
  const unmet = (type: string): { reason?: string; message?: string } | undefined =>
    status?.conditions?.find((it) => it.type === type && it.status !== 'True');
  // A bootstrap provider's message may quote its data.
  const waits = [
    unmet('InfrastructureReady')?.message || [],
    unmet('BootstrapConfigReady') ? 'its bootstrap data is not ready' : [],
  ].flat();
  const message = waits.join('; ').replace(/\s+/g, ' ').slice(0, 400).replace(/\.$/, '');
  return { ...known, state: 'provisioning', message: message || 'Cluster API has not reported on it' };
}
