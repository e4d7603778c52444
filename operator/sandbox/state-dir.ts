import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { stringify } from 'yaml';
import { messageOf } from '../sdk/index.js';
import { isAlive } from '../sdk/process.js';
import { auditPolicy } from './audit.js';
import { SandboxError } from './error.js';

/** Each has a token of its own, so that the audit log tells them apart. */
const users = ['admin', 'poolwright', 'simulator', 'kube-scheduler', 'kube-controller-manager'] as const;
export type User = (typeof users)[number];

const folder = 'control-plane';

/** The folder of one control plane: its keys, settings, data and logs. Every start begins with an empty one. */
export class StateDir {
  readonly path: string;
  readonly tokens = Object.fromEntries(
    users.map((user) => [user, randomBytes(24).toString('hex')]),
  ) as Record<User, string>;

  /** Takes the folder, unless a running control plane or someone else's files are in it. */
  constructor(parent: string) {
    this.path = path.resolve(parent, folder);
    try {
      this.#claim();
    } catch (error) {
      if (error instanceof SandboxError) throw error;
      throw new SandboxError(`Cannot write to ${this.path}: ${messageOf(error)}. Choose another folder.`);
    }
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    this.write('service-accounts.key', privateKey.export({ type: 'sec1', format: 'pem' }).toString());
    this.write(
      'tokens.csv',
      users.map((user) => `${this.tokens[user]},${user},${user},system:masters\n`).join(''),
    );
    this.write('audit-policy.yaml', stringify(auditPolicy));
    this.write('audit.log', '');
  }

  file(name: string): string {
    return path.join(this.path, name);
  }

  write(name: string, text: string): void {
    writePrivate(this.file(name), text);
  }

  /** Drops the cluster's data and keeps the logs. */
  release(): void {
    if (!existsSync(this.path)) return;
    for (const data of ['etcd', 'volumes', 'images'])
      rmSync(this.file(data), { recursive: true, force: true });
    this.write('owner', 'none');
  }

  #claim(): void {
    const owner = this.file('owner');
    refuseIfRunning(path.dirname(this.path));
    if (existsSync(owner)) rmSync(this.path, { recursive: true });
    mkdirSync(this.path, { recursive: true, mode: 0o700 });
    if (readdirSync(this.path).length > 0) {
      throw new SandboxError(`${this.path} holds files that are not a sandbox's. Choose another folder.`);
    }
    writeFileSync(owner, String(process.pid), { flag: 'wx' });
  }
}

export function refuseIfRunning(dir: string): void {
  const owner = path.join(dir, folder, 'owner');
  const pid = existsSync(owner) ? Number(readFileSync(owner, 'utf8')) : 0;
  if (pid > 0 && isAlive(pid)) {
    throw new SandboxError(
      `A sandbox (process ${pid}) is already running in ${dir}. Stop it, or choose another folder.`,
    );
  }
}

/** Whoever waits for the file never sees half of it. */
export function writePrivate(file: string, text: string): void {
  const draft = `${file}.${process.pid}.tmp`;
  writeFileSync(draft, text, { mode: 0o600 });
  renameSync(draft, file);
}

export const contextName = 'poolwright-sandbox';

/** `login` is a token, or the fields of a user. */
export function kubeconfigText(server: string, ca: string, login: string | Record<string, string>): string {
  const name = contextName;
  return stringify(
    {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [
        { name, cluster: { server, 'certificate-authority-data': Buffer.from(ca).toString('base64') } },
      ],
      users: [{ name, user: typeof login === 'string' ? { token: login } : login }],
      contexts: [{ name, context: { cluster: name, user: name } }],
      'current-context': name,
    },
    { lineWidth: 0 },
  );
}
