/**
 * What it takes to run poolwright on an infrastructure of your own. docs/providers.md builds one step by step.
 *
 *     await runWithProvider(defineProvider({ name: 'rack', schema, connect: () => new RackCloud() }));
 */

// The contract.
export {
  type Cloud,
  type Fate,
  type Images,
  type LaunchRequest,
  type LaunchResult,
  type Machine,
  type MachineRef,
  type Network,
  OfferingsRefused,
  type OperatorLink,
  TemplateRejected,
} from '../cloud/cloud.js';
export { imageKeyOf } from '../../crds/images.js';
export type { Flag, Settings } from '../cloud/provider.js';

// Running the operator and the commands with it.
export { defineProvider, type OwnProvider, type ProviderDefinition } from './define.js';
export { runWithProvider } from './run.js';

// Holding it to the contract.
export { type ContractCheck, contractChecks, type ContractOptions } from './contract.js';
