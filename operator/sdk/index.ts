/**
 * An SDK for Kubernetes operators. docs/sdk.md has an example. Every duration is in milliseconds.
 *
 *     const operator = new Operator({ name: 'greeter', client: await connect() });
 *     operator.controller({ name: 'greeting', for: Greeting, reconcile: (greeting, ctx) => ready() });
 *     await operator.run();
 */

// `defineResource` and `defineKind`; built-in kinds such as `Pod`, each a value and a type; object types.
export * from './resource.js';

// Talking to a cluster. `new Client(transport)` puts any Transport in the API server's place.
export { connect } from './connect.js';
export { NoClusterError } from './kubeconfig.js';
export { Client } from './client.js';
export type { Applied, ClientOptions, Draft, Eviction, Patch, Selection, Target } from './client-types.js';
export {
  ApiError,
  hasCode,
  type Transport,
  type TransportRequest,
  type TransportResponse,
} from './transport.js';

// Caches, controllers, loops and tasks.
export { Operator } from './operator.js';
export type { CacheOptions, OperatorOptions } from './options.js';
export type { Cache } from './cache.js';
export type {
  Context,
  ControllerHandle,
  ControllerOptions,
  Loop,
  LoopOptions,
  Predicate,
  ReconcileContext,
  StatusOf,
} from './context.js';
export type { EventNote } from './events.js';
export type { LeaderElectionOptions } from './lease.js';
export type { Permission, PolicyRule, Rbac } from './rbac.js';

// Several versions of a resource.
export {
  defineVersion,
  defineVersions,
  type Conversion,
  type ConversionContext,
  type Version,
  type VersionDefinition,
  type Versions,
} from './versions/define.js';

// An operator as a program, and its manifests.
export type { DeployOptions } from './deploy/manifests.js';
export { defineOperator, type OperatorDefinition, type OperatorProgram } from './deploy/program.js';

// Admission webhooks.
export type { IssuingWebhookOptions } from './admission/certificates.js';
export type { WebhookAddress, WebhookConfigurations } from './admission/configuration.js';
export type { AdmissionContext, MutatorOptions, Unnamed, ValidatorOptions } from './admission/review.js';
export type { WebhookServerOptions } from './admission/server.js';

// How a reconcile ends.
export {
  again,
  progressing,
  ready,
  stalled,
  type ConditionUpdate,
  type Outcome,
  type Report,
} from './outcome.js';

// What is passed in, so that tests can replace it.
export { systemClock, type Clock } from './clock.js';
export { messageOf, type Logger } from './log.js';
