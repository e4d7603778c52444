// The node side of a CSI driver. A volume is a folder on the host, so its data outlives any machine.
// The field numbers are those of the CSI specification, and of the kubelet's plugin registration.
import { digest, labels } from '../../../crds/index.js';
import type { Machine } from '../simulator/world.js';
import { decode, type Request, serveGrpc } from './grpc.js';
import type { Instance } from './instance.js';

const text = (request: Request, field: number): string => String(request.get(field) ?? '');

/** Registers the driver with the machine's kubelet, which then writes the CSINode. Gives a function that ends it. */
export function serveCsiNode(instance: Instance, machine: Machine, driver: string): Promise<() => void> {
  const socket = `/var/lib/kubelet/plugins_registry/${digest(driver, 8)}.sock`;
  const zone = { 1: labels.ebsZone, 2: machine.spec.offering.zone };
  return serveGrpc(instance.pathOf(socket), {
    GetInfo: () => ({ 1: 'CSIPlugin', 2: driver, 3: socket, 4: '1.0.0' }),
    NotifyRegistrationStatus: () => ({}),
    NodeGetInfo: () => ({
      1: machine.metadata.name,
      2: machine.spec.volumeLimits[driver] ?? 0,
      3: { 1: [zone] },
    }),
    NodeGetCapabilities: () => ({}),

    async NodePublishVolume(request) {
      const [volume, target] = [text(request, 1), text(request, 4)];
      if (decode(request.get(5) ?? Buffer.alloc(0)).has(1))
        throw new Error('The sandbox has no block volumes. Use volumeMode: Filesystem.');
      // Any user may write, as on a fresh volume with the right fsGroup.
      const script = 'mkdir -p -m 777 "$1"; mkdir -p "$2"; mountpoint -q "$2" || mount --bind "$1" "$2"';
      await instance.run(script, `/mnt/volumes/${folderOf(volume)}`, target);
      return {};
    },

    async NodeUnpublishVolume(request) {
      await instance.run(
        '! mountpoint -q "$1" || umount "$1"; [ ! -d "$1" ] || rmdir "$1"',
        text(request, 2),
      );
      return {};
    },
  });
}

/** A handle can be any text, as users may write a PersistentVolume themselves. */
export const folderOf = (handle: string): string => digest(handle, 24);
