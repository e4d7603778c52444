// Finds the cluster by kubectl's rules. client-node's own search lets the last file win, fails on a repeated name,
// ignores `tokenFile`, and falls back to localhost:8080.
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import path from 'node:path';
import type { KubeConfig, User } from '@kubernetes/client-node';
import { messageOf } from './log.js';

export interface ClusterChoice {
  /** A file. Default: the files in $KUBECONFIG, else ~/.kube/config, else the pod's service account. */
  kubeconfig?: string;
  /** Default: the kubeconfig's current context. */
  context?: string;
}

export interface Access {
  config: KubeConfig;
  /** The user's `as-groups`, which client-node drops. */
  groups: string[];
}

/** Nothing names a cluster. A configuration that is there and is wrong gives a plain Error. */
export class NoClusterError extends Error {
  override readonly name = 'NoClusterError';
}

interface RawUser {
  name: string;
  user?: { tokenFile?: string; 'as-groups'?: string[] } | null;
}

type FullUser = User & { groups?: string[] };

const serviceAccountToken = '/var/run/secrets/kubernetes.io/serviceaccount/token';

async function readConfig(file: string): Promise<KubeConfig> {
  const [{ KubeConfig }, yaml] = await Promise.all([import('@kubernetes/client-node'), import('js-yaml')]);
  const config = new KubeConfig();
  try {
    const text = readFileSync(file, 'utf8');
    const raw = yaml.load(text) as { users?: RawUser[] | null } | null | undefined;
    if (!raw) return config;
    const folder = path.dirname(path.resolve(file));
    config.loadFromString(text);
    config.makePathsAbsolute(folder);
    config.users = config.users.map((user): FullUser => {
      const { tokenFile, 'as-groups': groups } =
        raw.users?.find(({ name }) => name === user.name)?.user ?? {};
      const exec = user.exec as { command?: string } | null | undefined;
      if (exec?.command?.includes(path.sep)) exec.command = path.resolve(folder, exec.command);
      if (!tokenFile) return { ...user, groups };
      const authProvider = { name: 'tokenFile', config: { tokenFile: path.resolve(folder, tokenFile) } };
      return { ...user, groups, authProvider };
    });
    return config;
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

export async function findCluster(choice: ClusterChoice, env: NodeJS.ProcessEnv): Promise<Access> {
  const searched = env.KUBECONFIG
    ? env.KUBECONFIG.split(path.delimiter).filter(Boolean)
    : [path.join(env.HOME ?? homedir(), '.kube', 'config')];
  const files = choice.kubeconfig ? [choice.kubeconfig] : searched.filter((file) => existsSync(file));
  const inCluster = files.length === 0 && env.KUBERNETES_SERVICE_HOST && existsSync(serviceAccountToken);
  if (files.length === 0 && !inCluster)
    throw new NoClusterError(
      `No cluster is configured: there is no kubeconfig at ${searched.join(' or ')}. Set KUBECONFIG to one.`,
    );

  const config = new (await import('@kubernetes/client-node')).KubeConfig();
  if (inCluster) config.loadFromCluster();
  const configs = inCluster ? [config] : await Promise.all(files.map(readConfig));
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
  // client-node refuses plain HTTP, as `kubectl proxy` serves it, without this flag.
  const skipTLSVerify = cluster.skipTLSVerify || server.startsWith('http:');
  config.loadFromClusterAndUser({ ...cluster, server, skipTLSVerify }, user);
  return { config, groups: user.groups ?? [] };
}
