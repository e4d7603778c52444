// `--cloud`, and the flags that depend on it.
import { Option, type Command } from 'commander';
import type { Flag, Provider, Settings } from '../../cloud/provider.js';

/** The provider that `--cloud` names, with the values of its own flags. */
export interface ChosenCloud extends Pick<Settings, 'flags'> {
  readonly provider: Provider;
}

export function cloudOption(providers: readonly Provider[], help: string): Option {
  return new Option('--cloud <name>', help).choices(providers.map(({ name }) => name));
}

export const requiredCloud = (providers: readonly Provider[]): Option =>
  cloudOption(providers, 'where machines come from').makeOptionMandatory();

export function clusterNameHelp(providers: readonly Provider[]): string {
  const meanings = providers.flatMap(({ name, flags }) =>
    flags.clusterName ? `for ${name}, ${flags.clusterName}` : [],
  );
  return ["marks this cluster's machines", ...meanings].join('; ');
}

/** Every provider's own flags, with their own help unless one is given for all. */
export function addProviderFlags(command: Command, providers: readonly Provider[], help?: string): void {
  for (const { name, flags } of providers)
    for (const flag of flags.own ?? [])
      command.option(`${flag.name} <${flag.value}>`, help ?? `for ${name}, ${flag.help}`);
}

function valueOf(command: Command, { name }: Flag): string | undefined {
  return command.opts<Record<string, string | undefined>>()[new Option(name).attributeName()];
}

/** Ends the command if `--cloud` is missing, or if the other flags do not suit it. */
export function chooseCloud(command: Command, providers: readonly Provider[]): ChosenCloud {
  const { cloud } = command.opts<{ cloud?: string }>();
  const provider =
    providers.find(({ name }) => name === cloud) ??
    command.error("error: required option '--cloud <name>' not specified");
  const { clusterName, own = [] } = provider.flags;
  if (clusterName && command.getOptionValueSource('clusterName') === 'default')
    command.error(`error: --cloud ${provider.name} needs --cluster-name, ${clusterName}`);
  for (const other of providers.filter((each) => each !== provider)) {
    const stray = other.flags.own?.find((flag) => valueOf(command, flag) !== undefined);
    if (stray) command.error(`error: ${stray.name} is for --cloud ${other.name}`);
  }
  return { provider, flags: Object.fromEntries(own.map((flag) => [flag.name, valueOf(command, flag)])) };
}
