// One running machine, as the sandbox holds it. scripts/machine.sh does the work.
import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { type Host, scriptsDir } from './host.js';
import type { Settings } from './settings.js';

export class Instance {
  /** Resolves once nothing of the machine is left on the host but its logs. */
  readonly ended: Promise<void>;
  readonly log: string;
  running = true;

  readonly #dir: string;
  readonly #host: Host;
  readonly #supervisor: ChildProcess;
  #fault: string | undefined;

  /** `network` is a descriptor of the sandbox's network namespace. */
  constructor(dir: string, { env, files }: Settings, host: Host, network: number) {
    this.#dir = dir;
    this.#host = host;
    this.#fault = env.FAULT;
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(path.dirname(path.join(dir, name)), { recursive: true });
      writeFileSync(path.join(dir, name), text, { mode: 0o600 });
    }
    this.log = path.join(dir, 'machine.log');
    const output = openSync(this.log, 'a', 0o600);
    // In a session of its own, so that a signal to our process group cannot stop its cleanup.
    this.#supervisor = spawn('/bin/sh', [path.join(scriptsDir, 'machine.sh')], {
      cwd: dir,
      detached: true,
      env: { ...host.env, ...env, SCRIPTS: scriptsDir },
      stdio: ['pipe', output, output, network],
    });
    closeSync(output);
    this.#supervisor.stdin?.on('error', () => undefined);
    this.ended = new Promise((resolve) => this.#supervisor.once('exit', resolve).once('error', resolve)).then(
      () => {
        this.running = false;
        this.#supervisor.stdin?.destroy();
      },
    );
  }

  /** The host's id for the machine's first process, once the machine has its own root. */
  get pid(): number | undefined {
    const file = path.join(this.#dir, 'pid');
    return (this.running && existsSync(file) && Number(readFileSync(file, 'utf8'))) || undefined;
  }

  /** The path by which the host reaches one of the machine's files. */
  pathOf(file: string): string {
    return `/proc/${this.#pid()}/root${file}`;
  }

  /** Runs a shell script among the machine's mounts. */
  async run(script: string, ...args: string[]): Promise<void> {
    const command = ['--target', String(this.#pid()), '--mount', '/bin/sh', '-ec', script, 'sh', ...args];
    await promisify(execFile)('nsenter', command, { env: this.#host.env });
  }

  setFault(fault = 'none'): void {
    if (fault !== this.#fault) this.#supervisor.stdin?.write(`fault ${fault}\n`);
    this.#fault = fault;
  }

  importImages(): void {
    this.#supervisor.stdin?.write('import-images\n');
  }

  /** Ends it at once, as a loss of power would. */
  stop(): Promise<void> {
    this.#supervisor.stdin?.end();
    return this.ended;
  }

  #pid(): number {
    const { pid } = this;
    if (pid === undefined) throw new Error('The machine is not running.');
    return pid;
  }
}
