// Finds the cluster by kubectl's rules. client-node's own search lets the last file win, fails on a repeated name,
// ignores `tokenFile`, and falls back to localhost:8080.
import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import path from 'node:path';
import type { Cluster, Context } from '@kubernetes/client-node';
import { credentialsOf, type Credentials, type FullUser } from './credentials.js';
import { messageOf } from './log.js';
import { proxyFor } from './proxy.js';

export interface ClusterChoice {
  /** A file. Default: the files in $KUBECONFIG, else ~/.kube/config, else the pod's service account. */
  kubeconfig?: string;
  /** Default: the kubeconfig's current context. */
  context?: string;
}

export interface Access {
  cluster: Cluster;
  credentials: () => Promise<Credentials>;
}

/** Nothing names a cluster. A configuration that is there and is wrong gives a plain Error. */
export class NoClusterError extends Error {
  override readonly name = 'NoClusterError';
}

interface RawConfig {
  'current-context'?: string;
  clusters?: unknown;
  contexts?: unknown;
  users?: { user?: { tokenFile?: string; 'as-groups'?: string[] } | null }[] | null;
}

interface Config {
  currentContext?: string;
  clusters: Cluster[];
  contexts: Context[];
  users: FullUser[];
}

function podConfig(serviceAccount: string, host: string, port = '443'): Config {
  const name = 'in-cluster';
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  return {
    currentContext: name,
    clusters: [{ name, server, caFile: `${serviceAccount}/ca.crt`, skipTLSVerify: false }],
    contexts: [{ name, cluster: name, user: name }],
    users: [{ name, tokenFile: `${serviceAccount}/token` }],
  };
}

async function readConfig(file: string): Promise<Config> {
  // This module of client-node imports none of the rest. Its path is no public API, so the version is pinned.
  const [{ newClusters, newContexts, newUsers }, yaml] = await Promise.all([
    import('@kubernetes/client-node/dist/config_types.js'),
    import('js-yaml'),
  ]);
  const located = (name?: string | null): string | undefined =>
    name ? path.resolve(path.dirname(file), name) : undefined;
  try {
    const raw = (yaml.load(readFileSync(file, 'utf8')) ?? {}) as RawConfig;
    const users = newUsers(raw.users).map((user, at): FullUser => {
      const { tokenFile, 'as-groups': groups } = raw.users?.[at]?.user ?? {};
      const exec = user.exec as { command?: string } | null | undefined;
      if (exec?.command?.includes(path.sep)) exec.command = located(exec.command);
      const [certFile, keyFile] = [located(user.certFile), located(user.keyFile)];
      return { ...user, groups, certFile, keyFile, tokenFile: located(tokenFile) };
    });
    return {
      currentContext: raw['current-context'],
      clusters: newClusters(raw.clusters).map((each) => ({ ...each, caFile: located(each.caFile) })),
      contexts: newContexts(raw.contexts),
      users,
    };
  } catch (error) {
    // A YAML error's message quotes the file, credentials and all, so it is neither shown nor kept as a cause.
    const problem =
      error instanceof yaml.YAMLException
        ? `:${error.mark.line + 1}: ${error.reason}`
        : `: ${messageOf(error)}`;
    // eslint-disable-next-line preserve-caught-error
    throw new Error(`Cannot read the kubeconfig ${file}${problem}. Correct it, or name another.`);
  }
}

export async function findCluster(
  choice: ClusterChoice,
  env: NodeJS.ProcessEnv,
  serviceAccount = '/var/run/secrets/kubernetes.io/serviceaccount',
): Promise<Access> {
  const searched = env.KUBECONFIG
    ? env.KUBECONFIG.split(path.delimiter).filter(Boolean)
    : [path.join(env.HOME ?? homedir(), '.kube', 'config')];
  const files = choice.kubeconfig ? [choice.kubeconfig] : searched.filter((file) => existsSync(file));
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  const inCluster = files.length === 0 && host && existsSync(`${serviceAccount}/token`);
  if (files.length === 0 && !inCluster)
    throw new NoClusterError(
      `No cluster is configured: there is no kubeconfig at ${searched.join(' or ')}. Set KUBECONFIG to one.`,
    );

  const configs = inCluster
    ? [podConfig(serviceAccount, host, port)]
    : await Promise.all(files.map(readConfig));
  const source = inCluster ? "The pod's service account" : `The kubeconfig ${files.join(path.delimiter)}`;

  const contexts = configs.flatMap((each) => each.contexts);
  const wanted = choice.context ?? configs.map((each) => each.currentContext).find(Boolean);
  const context = contexts.find(({ name }) => name === wanted);
  if (!context) {
    const known = contexts.map(({ name }) => name).join(', ');
    const advice = known ? `Choose one of: ${known}.` : 'Add one, or set KUBECONFIG to another file.';
    const Failure = wanted || known ? Error : NoClusterError;
    throw new Failure(`${source} has no ${wanted ? `context "${wanted}"` : 'current context'}. ${advice}`);
  }
  const cluster = configs.flatMap((each) => each.clusters).find(({ name }) => name === context.cluster);
  const user: FullUser | undefined = context.user
    ? configs.flatMap((each) => each.users).find(({ name }) => name === context.user)
    : { name: 'anonymous' };
  if (!cluster || !user) {
    const missing = cluster ? `user "${context.user}"` : `cluster "${context.cluster}"`;
    throw new Error(`${source} lacks the ${missing} that context "${context.name}" names. Add it.`);
  }
  const server = cluster.server.includes('://') ? cluster.server : `https://${cluster.server}`;
  if (!/^https?:/.test(server) || !URL.canParse(server))
    throw new Error(
      `${source} gives cluster "${cluster.name}" a server that is not an HTTP address. Correct it.`,
    );
  // In a pod, a proxy is there for the outside world, and cannot reach the cluster's own address.
  const chosen = {
    ...cluster,
    server,
    proxyUrl: cluster.proxyUrl || (inCluster ? undefined : proxyFor(server, env)),
  };
  return { cluster: chosen, credentials: await credentialsOf(chosen, user) };
}
