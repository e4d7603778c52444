// Asks the cloud for news of its machines, which no watch brings.
import { NodeClaim } from '../../../crds/index.js';
import { type Context, type ControllerHandle, hasCode } from '../../sdk/index.js';
import type { Dependencies } from '../shared/index.js';
import { identityOf } from './launch.js';

/** Records notices of interruption and the end of a reservation, and has each claim whose machine is missing or has news looked at. */
export async function pollMachines(
  { client, signal, log }: Context,
  deps: Dependencies,
  nodeClaims: ControllerHandle,
): Promise<void> {
  if (deps.caches.nodeClaims.list().length === 0) return;
  const all = await deps.cloud.list(signal, 'poll');
  const machines = new Map(all.map((it) => [it.providerID, it]));
  const byClaim = new Map(all.map((it) => [it.claim, it]));
  for (const nodeClaim of deps.caches.nodeClaims.list()) {
    const { providerID, provisioning, interrupted, nodeName, capacityType } = nodeClaim.status ?? {};
    if (providerID === undefined) {
      const machine = byClaim.get(nodeClaim.metadata.name);
      const isAsKnown =
        machine?.state === 'provisioning' && identityOf(machine).provisioning === provisioning;
      if (provisioning !== undefined && !isAsKnown) nodeClaims.trigger(nodeClaim.metadata.name);
      continue;
    }
    const { state = 'terminating', offering } = machines.get(providerID) ?? {};
    const fields = { claim: nodeClaim.metadata.name, node: nodeName };
    const record = (status: Parameters<typeof client.patchStatus<NodeClaim>>[2]): Promise<unknown> =>
      client.patchStatus(NodeClaim, nodeClaim, status).catch((error: unknown) => {
        if (!hasCode(error, 404)) throw error;
      });
    if (state === 'terminating') nodeClaims.trigger(nodeClaim.metadata.name);
    if (state === 'interrupted' && !interrupted) {
      log.warn(fields, 'The cloud is taking a machine back');
      await record({ interrupted: true });
    }
    if (state === 'running' && capacityType === 'reserved' && offering?.capacityType === 'on-demand') {
      log.warn(fields, 'A reservation has ended, and its machine runs on as on-demand');
      await record({ capacityType: offering.capacityType, price: offering.price, reservation: null });
    }
  }
}
