import type { Catalog } from '../../../crds/index.js';
import { type Client, type Clock, type Logger, Operator } from '../../sdk/index.js';
import { publishDevices } from './devices.js';
import { mirrorStaticPods } from './mirror-pods.js';
import { bootMachines, renewLeases, runNodes } from './nodes.js';
import { runPods } from './pods.js';
import { serveVolumes, storageOf } from './volumes.js';
import { watchWorld } from './world.js';

export interface SimulatorOptions {
  readonly client: Client;
  /** Names the CSI drivers to stand in for, and the zones. */
  readonly catalog: Catalog;
  /** Must be well below the controller manager's node grace period. Default: 10, as for a kubelet. */
  readonly heartbeatSeconds?: number;
  readonly clock?: Clock;
  readonly log?: Logger;
}

/**
 * An operator that plays the kubelet, the node agents and the CSI drivers of every LocalMachine. It knows
 * nothing of pools and claims, and leaves other nodes and their pods alone.
 */
export function createSimulator({ catalog, heartbeatSeconds = 10, ...options }: SimulatorOptions): Operator {
  const storage = storageOf(catalog);
  const operator = new Operator({ name: 'simulator', ...options });
  const world = watchWorld(operator);
  bootMachines(operator, world);
  runNodes(operator, world, storage.drivers);
  renewLeases(operator, world, heartbeatSeconds * 1000);
  publishDevices(operator, world);
  runPods(operator, world);
  mirrorStaticPods(operator, world);
  serveVolumes(operator, world, storage);
  return operator;
}
