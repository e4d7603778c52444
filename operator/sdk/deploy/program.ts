// An operator as a program: the one declaration both runs, and prints what a cluster needs to run it.
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { Client } from '../client.js';
import { connect } from '../connect.js';
import { messageOf } from '../log.js';
import { Operator } from '../operator.js';
import type { OperatorOptions } from '../options.js';
import { certDir, manifestsOf, ports, type DeployOptions } from './manifests.js';

/** For `defineOperator`. */
export interface OperatorDefinition extends Pick<OperatorOptions, 'name' | 'namespace' | 'log'> {
  /** The namespace that it is deployed to. Default: its name. */
  home?: string;
  /** Declares its caches, controllers and webhooks. It is also called to print manifests, so it must do nothing else. */
  declare: (operator: Operator) => void;
}

/** From `defineOperator`. */
export interface OperatorProgram {
  /** Plain YAML: a Namespace, CRDs, RBAC, a Deployment, a Service and the webhook configurations. */
  manifests(options: DeployOptions): Promise<string>;
  /** Carries out the command line, which is `run`, `crds` or `manifests --image IMAGE`. An error sets the exit code. */
  main(args?: readonly string[]): Promise<void>;
}

const usage = `Commands:
  run                        Run the controllers against your kubeconfig's cluster, with no webhooks
  crds                       Print the CustomResourceDefinitions that this needs
  manifests --image IMAGE    Print all that a cluster needs to run it; also takes --replicas N and --cert-manager
`;

const flags = {
  help: { type: 'boolean' },
  image: { type: 'string' },
  replicas: { type: 'string', default: '2' },
  'cert-manager': { type: 'boolean' },
  // The Deployment passes these.
  deployed: { type: 'boolean' },
  'bind-address': { type: 'string' },
  'http-port': { type: 'string', default: String(ports.http) },
  'webhooks-port': { type: 'string', default: String(ports.webhooks) },
  'cert-dir': { type: 'string' },
} as const;

/** A running operator has no need of the YAML library. */
const yamlOf = async (objects: readonly object[]): Promise<string> =>
  (await import('./yaml.js')).yamlOf(objects);

/** Makes a program of an operator: `await defineOperator({ name, declare }).main()`. */
export function defineOperator({ declare, ...definition }: OperatorDefinition): OperatorProgram {
  const { name, home = name } = definition;
  if (![name, home].every((it) => /^[a-z]([-a-z0-9]{0,40}[a-z0-9])?$/.test(it)))
    throw new Error(
      "An operator's name and home must start with a letter, and have at most 42 lower-case letters, digits and dashes.",
    );

  const inCluster = (port: number, dir: string | undefined): Partial<OperatorOptions> => ({
    leaderElection: { namespace: home },
    webhooks: dir
      ? { port, certFile: join(dir, 'tls.crt'), keyFile: join(dir, 'tls.key') }
      : { port, service: { name, namespace: home } },
    // A first listing may wait for the Service to reach this pod's conversions.
    startTimeout: 120_000,
  });
  function create(client: Client, options: Partial<OperatorOptions>): Operator {
    const operator = new Operator({ ...definition, home, ...options, client });
    declare(operator);
    return operator;
  }
  const offline = new Client({
    server: 'none',
    send: () => Promise.reject(new Error('`declare` must send no request')),
    close: () => undefined,
  });
  const manifests = (options: DeployOptions): Promise<string> =>
    yamlOf(
      manifestsOf(
        create(offline, inCluster(ports.webhooks, options.certManager ? certDir : undefined)),
        options,
      ),
    );

  async function carryOut(args: readonly string[]): Promise<string> {
    const { values, positionals } = parseArgs({ args: [...args], options: flags, allowPositionals: true });
    const command = positionals.join(' ') || 'run';
    if (values.help) return usage;
    if (command === 'crds') return yamlOf(create(offline, {}).crds());
    if (command === 'manifests') {
      if (!values.image) throw new Error('manifests needs --image. Name the image that holds this program.');
      if (!/^\d+$/.test(values.replicas))
        throw new Error(`--replicas is ${values.replicas}. Give a whole number.`);
      return manifests({
        image: values.image,
        replicas: Number(values.replicas),
        certManager: values['cert-manager'],
      });
    }
    if (command !== 'run') throw new Error(`There is no command "${command}".\n${usage}`);
    const port = Number(values['http-port']);
    const deployed = {
      ...inCluster(Number(values['webhooks-port']), values['cert-dir']),
      healthPort: port,
      metricsPort: port,
      bindAddress: values['bind-address'],
    };
    await create(await connect(), values.deployed ? deployed : { webhooks: false }).run();
    return '';
  }

  return {
    manifests,
    async main(args = process.argv.slice(2)) {
      try {
        process.stdout.write(await carryOut(args));
      } catch (error) {
        process.stderr.write(`error: ${messageOf(error).trimEnd()}\n`);
        process.exitCode = 1;
      }
    },
  };
}
