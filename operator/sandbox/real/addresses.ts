// The addresses of a sandbox with real machines. They exist only inside its own network namespaces.

/** The machines' router, which also answers for the API server. */
export const gatewayAddress = '10.77.0.1';
export const serviceRange = '10.96.0.0/16';
export const dnsAddress = '10.96.0.10';
export const clusterRange = '10.78.0.0/16';
export const clusterDomain = 'cluster.local';

/** Each running machine has one of these numbers. */
export const slots: readonly number[] = Array.from({ length: 250 }, (_, index) => index + 2);

export function addressesOf(slot: number): { address: string; mac: string; podRange: string } {
  return {
    address: `10.77.0.${slot}`,
    // A machine that takes over a slot is then right in every ARP cache.
    mac: `02:00:00:00:00:${slot.toString(16).padStart(2, '0')}`,
    podRange: `10.78.${slot}.0/24`,
  };
}
