/**
 * A real Kubernetes control plane on loopback, with simulated or real machines.
 *
 *     const sandbox = await startSandbox({ dir, signal });
 *     const cloud = new LocalCloud({ client: sandbox.client });
 *     await sandbox.stop();
 */
export type { ControlPlane } from './control-plane.js';
export { installResources } from './install.js';
export { busyboxImage } from './real/images.js';
export { type Sandbox, type SandboxOptions, startSandbox } from './sandbox.js';
export { createSimulator } from './simulator/index.js';
export { exitAnnotation, failAnnotation, stopAnnotation } from './simulator/staging.js';
