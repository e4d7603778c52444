import { addGitSync } from '../../gitops/index.js';
import { localCatalog, LocalCloud } from '../cloud/local/index.js';
import type { Connection } from '../cloud/provider.js';
import {
  addControllers,
  addObserver,
  prometheusAt,
  type ObserverOptions,
  type PodSelector,
} from '../controllers/index.js';
import { Operator, type Client, type Logger, type OperatorOptions } from '../sdk/index.js';

export interface OperatorSettings extends Pick<
  OperatorOptions,
  'metricsPort' | 'healthPort' | 'bindAddress'
> {
  readonly client: Client;
  readonly log: Logger;
  readonly namespace: string;
  readonly gitCacheDir: string;
  /** Default: the local cloud. */
  readonly connection?: Connection;
  readonly allowLocalGit?: boolean;
  readonly webhookPort?: number;
  readonly leaderElect?: boolean;
  /** In milliseconds. */
  readonly leaderElectLeaseDuration?: number;
  readonly steer?: boolean;
  readonly repairPinnedVolumes?: boolean;
  readonly provisioningRequests?: boolean;
  readonly handOver?: boolean;
  readonly podSelector?: PodSelector;
  readonly costLabel?: string;
  readonly prometheusUrl?: URL;
}

export type ObserverSettings = Omit<ObserverOptions, 'builtInCatalog'> &
  Pick<OperatorSettings, 'client' | 'log' | 'metricsPort' | 'healthPort' | 'bindAddress'>;

/** The whole operator, ready to run: the Git sync, the controllers and their cloud. */
export function createOperator(settings: OperatorSettings): Operator {
  const { client, log, namespace, connection, steer, repairPinnedVolumes } = settings;
  const {
    metricsPort,
    healthPort,
    bindAddress,
    leaderElect,
    leaderElectLeaseDuration: leaseDuration,
  } = settings;
  const leaderElection = leaderElect ? { namespace, leaseDuration } : undefined;
  const operator = new Operator({
    name: 'poolwright',
    client,
    log,
    leaderElection,
    metricsPort,
    healthPort,
    bindAddress,
  });
  const cloud =
    connection?.cloud(operator.client, namespace) ?? new LocalCloud({ client: operator.client, namespace });
  const { gitCacheDir: cacheDir, allowLocalGit, webhookPort: port } = settings;
  const webhook = port === undefined ? undefined : { port, host: bindAddress };
  addGitSync(operator, { cacheDir, allowLocalGit, namespace, webhook });
  addControllers(operator, {
    cloud,
    namespace,
    steer,
    repairPinnedVolumes,
    provisioningRequests: settings.provisioningRequests,
    handOver: settings.handOver,
    podSelector: settings.podSelector,
    costLabel: settings.costLabel,
    prometheus: settings.prometheusUrl && prometheusAt(settings.prometheusUrl),
  });
  return operator;
}

/** The planner alone, on a client that cannot write. */
export function createObserver(settings: ObserverSettings): Operator {
  const { client, log, metricsPort, healthPort, bindAddress } = settings;
  const operator = new Operator({
    name: 'poolwright',
    readOnly: true,
    client,
    log,
    metricsPort,
    healthPort,
    bindAddress,
  });
  addObserver(operator, { ...settings, builtInCatalog: localCatalog });
  return operator;
}
