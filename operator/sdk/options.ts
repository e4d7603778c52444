import type { IssuingWebhookOptions } from './admission/certificates.js';
import type { WebhookServerOptions } from './admission/server.js';
import type { Indexer } from './cache.js';
import type { Client } from './client.js';
import type { Selection } from './client-types.js';
import type { Clock } from './clock.js';
import type { EndpointOptions } from './endpoints.js';
import type { LeaderElectionOptions } from './lease.js';
import type { Logger } from './log.js';
import type { DeepReadonly } from './object.js';

/** For `new Operator`. */
export interface OperatorOptions extends EndpointOptions {
  /** The field manager of its writes and the source of its Events. */
  name: string;
  /** From `connect()`. */
  client: Client;
  /** The one namespace that its caches, permissions and webhooks keep to, unless they name another. Default: all. */
  namespace?: string;
  /** The namespace in which it keeps Secrets of its own. Default: that of its Lease, or else `namespace`, or else `default`. */
  home?: string;
  /** Where `validate`, `mutate` and `convert` are served, at `bindAddress`, on every replica. With `false`, they are not. */
  webhooks?: WebhookServerOptions | IssuingWebhookOptions | false;
  /** The time of its controllers and loops. Default: the system's. */
  clock?: Clock;
  /** Default: warnings and errors on stderr. */
  log?: Logger;
  /** Lets several replicas run: one acts, and the others keep their caches warm. Default: no election. */
  leaderElection?: LeaderElectionOptions;
  /** Its clients refuse every write, and `rbac()` asks for no Events. Default: false. */
  readOnly?: boolean;
  /** How long a first listing may keep failing before `run` rejects with the cause. Default: 15 s. */
  startTimeout?: number;
  /** How long a stop waits for running work. Default: 30 s. */
  stopTimeout?: number;
}

/** For `operator.cache`. */
export interface CacheOptions<T, V, Index extends string> extends Selection {
  /**
   * What to keep of each object; undefined leaves it out. Write it before `indexes`, whose type follows it.
   * Default: all but `metadata.managedFields`.
   */
  transform?: (object: DeepReadonly<T>) => V | undefined;
  /**
   * Whether the operator can do without the kind. While the cluster does not serve it or forbids listing it, the cache
   * is then empty, and the listing is tried again every minute. Default: false, so that `run` rejects.
   */
  optional?: boolean;
  indexes?: Record<Index, Indexer<DeepReadonly<NoInfer<V>>>>;
}
