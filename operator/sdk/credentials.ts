// Turns a kubeconfig's cluster and user into TLS options and headers. Loading client-node takes more memory than
// the rest of a small operator, so it is loaded only for what needs it: an auth provider or a proxy.
import { readFile } from 'node:fs/promises';
import type { RequestOptions } from 'node:https';
import type { Cluster, User } from '@kubernetes/client-node';
import { ExecPlugin, type Exec } from './exec-plugin.js';

/** With the two fields that client-node drops. */
export type FullUser = User & { tokenFile?: string; groups?: string[] };

type HeaderValues = Record<string, string | string[]>;
export type Credentials = Omit<RequestOptions, 'headers'> & { headers: HeaderValues; onRefused?: () => void };

/** Returns a function that gives the current credentials, as files and plugins rotate them. */
export async function credentialsOf(
  cluster: Cluster,
  { exec, tokenFile, ...user }: FullUser,
): Promise<() => Promise<Credentials>> {
  const needsLibrary = Boolean(user.authProvider ?? cluster.proxyUrl);
  const read = needsLibrary ? await throughLibrary(cluster, user) : () => fromFiles(cluster, user);
  const plugin = exec && !user.token && !tokenFile ? new ExecPlugin(exec as Exec, cluster) : undefined;
  // A person may take longer to log in than a request waits. The first request reports a failure.
  if (plugin?.isInteractive) await plugin.credentials().catch(() => undefined);
  const tokenInFile = async (): Promise<string | undefined> =>
    tokenFile &&
    readFile(tokenFile, 'utf8').catch((error: unknown) => {
      if (!user.token) throw error;
      return undefined;
    });
  return async () => {
    const credentials = await read();
    const { headers } = credentials;
    const issued = await plugin?.credentials();
    const token = issued?.token || (await tokenInFile());
    if (token) headers.Authorization = `Bearer ${token}`;
    if (issued?.clientKeyData)
      Object.assign(credentials, { cert: issued.clientCertificateData, key: issued.clientKeyData });
    if (issued) credentials.onRefused = () => plugin?.refused(issued);
    if (user.groups?.length) headers['Impersonate-Group'] = user.groups;
    // A token file often ends in a newline.
    if (typeof headers.Authorization === 'string') headers.Authorization = headers.Authorization.trim();
    return credentials;
  };
}

async function throughLibrary(cluster: Cluster, user: FullUser): Promise<() => Promise<Credentials>> {
  const config = new (await import('@kubernetes/client-node')).KubeConfig();
  config.loadFromClusterAndUser(
    // client-node refuses plain HTTP, as `kubectl proxy` serves it, without this flag.
    { ...cluster, skipTLSVerify: cluster.skipTLSVerify || cluster.server.startsWith('http:') },
    user,
  );
  return async () => {
    const credentials = { headers: {} };
    await config.applyToHTTPSOptions(credentials);
    return credentials;
  };
}

async function fromFiles(cluster: Cluster, user: FullUser): Promise<Credentials> {
  // As text, since the agent makes a key of these for every request.
  const content = async (file?: string, base64?: string): Promise<string | undefined> =>
    file ? readFile(file, 'utf8') : base64 ? Buffer.from(base64, 'base64').toString() : undefined;
  const { token } = user;
  return {
    ca: await content(cluster.caFile, cluster.caData),
    cert: await content(user.certFile, user.certData),
    key: await content(user.keyFile, user.keyData),
    ...(cluster.skipTLSVerify && { rejectUnauthorized: false }),
    ...(cluster.tlsServerName && { servername: cluster.tlsServerName }),
    ...(user.username && { auth: `${user.username}:${user.password ?? ''}` }),
    headers: {
      ...(token && { Authorization: `Bearer ${token}` }),
      ...(user.impersonateUser && { 'Impersonate-User': user.impersonateUser }),
    },
  };
}
