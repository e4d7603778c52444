// Flags and help that several commands share.
import { InvalidArgumentError, Option, type Command } from 'commander';
import { durationPattern } from '../../../crds/duration.js';
import { defaultNamespace } from '../../../crds/names.js';

export function examples(...commands: string[]): string {
  return `\nExample${commands.length > 1 ? 's' : ''}:\n${commands.map((each) => `  poolwright ${each}`).join('\n')}`;
}

export function connects(command: Command): Command {
  return command
    .option('--kubeconfig <file>', 'default: $KUBECONFIG, ~/.kube/config, or the service account')
    .option('--context <name>', "default: the kubeconfig's current context");
}

export function findsCluster(command: Command): Command {
  return connects(command).option(
    '-n, --namespace <name>',
    'where the operator keeps its records',
    defaultNamespace,
  );
}

export function duration(text: string): string {
  if (!durationPattern.test(text)) throw new InvalidArgumentError('Give a duration, such as 90s or 1h30m.');
  return text;
}

export function labelKey(text: string): string {
  if (!/^([a-z0-9][-a-z0-9.]*\/)?[A-Za-z0-9][-\w.]{0,62}$/.test(text))
    throw new InvalidArgumentError('Give the key of a label, such as team or example.com/team.');
  return text;
}

export const output = (formats = ['text', 'json']): Option =>
  new Option('-o, --output <format>', 'the format').choices(formats).default('text');

export const logLevel = (): Option =>
  new Option('--log-level <level>', 'the least that is logged')
    .choices(['debug', 'info', 'warn', 'error'])
    .default('info');

export const machines = (): Option =>
  new Option('--machines <kind>', 'real ones are kubelets and containers on this host, and need root')
    .choices(['simulated', 'real'])
    .default('simulated');

const pathHelp = 'a file, a folder, or - for standard input';
export const patchesHelp = 'a GitSource whose patches are applied first';

export const takesOverlay = (command: Command): Command =>
  command
    .argument('[path]', pathHelp)
    .option('-k, --kustomize <dir>', 'an overlay to render with kustomize, in place of the path');

/** The path or the overlay. `otherwise` may find the path among the values of a flag that takes several. */
export function pathOrOverlay(command: Command, path: string | undefined, otherwise?: () => string): string {
  const { kustomize } = command.opts<{ kustomize?: string }>();
  if (path !== undefined && kustomize !== undefined) command.error('error: give a path or -k, and not both');
  return path ?? kustomize ?? otherwise?.() ?? command.error("error: missing required argument 'path'");
}

export function takesBase(command: Command): Command {
  return command
    .option('--base <ref>', 'the Git commit that holds the templates and pools before the change')
    .option('--base-path <path>', 'the templates and pools before the change; with --base, their path then')
    .option('--patches <file>', patchesHelp)
    .option(
      '--base-patches <file>',
      'that GitSource before the change; default: as --base has it, or the same',
    );
}

export function readsSnapshot(command: Command, formats?: string[]): Command {
  const snapshot = new Option(
    '--snapshot <file...>',
    'the cluster as `kubectl get -o json|yaml` prints it; default: the live one',
  );
  return findsCluster(command.addOption(snapshot.conflicts(['kubeconfig', 'context', 'namespace'])))
    .option('--catalog <file>', "instance types and prices; default: the snapshot's or the cluster's")
    .option('--now <time>', 'the time to plan at, such as 2026-12-01T12:00:00Z; default: the present')
    .addOption(output(formats));
}

/** `--snapshot` takes every word after it, so in `--snapshot cluster.json pools/` its last is the argument. */
export function argumentAfterList(command: Command, option = 'snapshot'): string {
  const lists = [option, 'snapshot'].map((name) => command.getOptionValue(name) as string[] | undefined);
  const last = lists.find((files) => files !== undefined && files.length > 1)?.pop();
  return (
    last ??
    command.error(`error: missing required argument '${command.registeredArguments[0]?.name() ?? ''}'`)
  );
}

/** A flag that may stand alone or take `=true` or `=false`, as those of Kubernetes' own programs do. */
export function toggle(flag: string, description: string, byDefault?: boolean): Option {
  return new Option(`${flag} [true|false]`, description).default(byDefault).argParser((text) => {
    if (text !== 'true' && text !== 'false') throw new InvalidArgumentError('Give true or false.');
    return text === 'true';
  });
}
