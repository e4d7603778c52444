/**
 * Tests an operator on a real API server, in virtual time. docs/sdk.md has an example.
 *
 *     const cluster = await startCluster({ resources: [Site] });
 *     const operator = await cluster.run(addSites);
 *     await cluster.client.create(Site, site);
 *     await operator.idle();
 *     await cluster.stop();
 */
export { type ClusterOptions, startCluster, type TestCluster } from './cluster.js';
export type { Faults } from './faults.js';
export { checkRoundTrip, type RoundTripOptions } from './round-trip.js';
export type { RunningOperator, RunOptions } from './running-operator.js';
export { VirtualClock } from './virtual-clock.js';
