// A kubeconfig's credential plugin. client-node's own runner keeps a refused token, hides login prompts, and tells the plugin nothing.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import type { Cluster } from '@kubernetes/client-node';

export interface Exec {
  apiVersion?: string;
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  interactiveMode?: string;
  provideClusterInfo?: boolean;
}

export interface ExecStatus {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

export class ExecPlugin {
  readonly #exec: Exec;
  readonly #cluster: Cluster;
  #held: ExecStatus | undefined;

  constructor(exec: Exec, cluster: Cluster) {
    this.#exec = exec;
    this.#cluster = cluster;
  }

  /** Whether it may ask a person. */
  get isInteractive(): boolean {
    return this.#exec.interactiveMode !== 'Never' && isatty(0);
  }

  /** Runs it only if the last credentials have expired or were refused. */
  async credentials(): Promise<ExecStatus> {
    const isStale = !this.#held || Date.parse(this.#held.expirationTimestamp ?? '') < Date.now() + 10_000;
    return (this.#held = (!isStale && this.#held) || (await this.#run()));
  }

  /** A late refusal of earlier credentials changes nothing. */
  refused(status: ExecStatus): void {
    if (this.#held === status) this.#held = undefined;
  }

  async #describeCluster(): Promise<object> {
    const { server, caFile, caData, skipTLSVerify, tlsServerName, proxyUrl } = this.#cluster;
    return {
      server,
      'certificate-authority-data': caFile ? await readFile(caFile, 'base64') : caData,
      'insecure-skip-tls-verify': skipTLSVerify || undefined,
      'tls-server-name': tlsServerName,
      'proxy-url': proxyUrl,
    };
  }

  async #run(): Promise<ExecStatus> {
    const { apiVersion, command, args, env, installHint, provideClusterInfo } = this.#exec;
    const interactive = this.isInteractive;
    const cluster = provideClusterInfo ? await this.#describeCluster() : undefined;
    const info = JSON.stringify({ apiVersion, kind: 'ExecCredential', spec: { interactive, cluster } });
    const child = spawn(command, args ?? [], {
      env: {
        ...process.env,
        ...Object.fromEntries((env ?? []).map((it) => [it.name, it.value])),
        KUBERNETES_EXEC_INFO: info,
      },
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'pipe'],
    });
    // It may hold a login prompt, or the cause of a failure.
    let said = '';
    child.stderr.setEncoding('utf8').on('data', (chunk: string) => {
      said = (said + chunk).slice(-500);
      process.stderr.write(chunk);
    });
    const [output, [code]] = await Promise.all([
      text(child.stdout),
      once(child, 'close') as Promise<[number | null]>,
    ]).catch((cause: unknown) => {
      throw new Error(`the plugin ${command} cannot be run. ${installHint ?? 'Install it'}`, { cause });
    });
    if (code !== 0) throw new Error(`the plugin ${command} failed: ${said}`);
    try {
      const { status } = JSON.parse(output) as { status: ExecStatus };
      if (status.token || status.clientKeyData) return status;
    } catch {
      // The parser's message would quote the output.
    }
    throw new Error(`the plugin ${command} printed no ExecCredential`);
  }
}
