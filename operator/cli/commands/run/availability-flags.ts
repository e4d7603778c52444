// The flags of `run` for leader election, probes and metrics.
import { isIP } from 'node:net';
import { InvalidArgumentError, Option } from 'commander';
import { durationPattern, parseDuration } from '../../../../crds/duration.js';
import { toggle } from '../../flags/common.js';

export function availabilityOptions(): Option[] {
  return [
    toggle('--leader-elect', 'act only while holding the Lease, so that replicas can stand by', true),
    new Option('--leader-elect-lease-duration <time>', 'how soon a dead leader is replaced')
      .default(15_000, '15s')
      .argParser(leaseDuration),
    new Option('--metrics-port <port>', 'serve /metrics; default: off').argParser(port),
    new Option('--health-port <port>', 'serve /healthz and /readyz; default: off').argParser(port),
    new Option('--bind-address <ip>', 'where the ports listen').default('127.0.0.1').argParser(address),
  ];
}

function leaseDuration(text: string): number {
  const ms = durationPattern.test(text) ? parseDuration(text) : 0;
  if (ms >= 1000 && ms <= 3_600_000 && ms % 1000 === 0) return ms;
  throw new InvalidArgumentError('Give whole seconds from 1s to 1h, such as 15s.');
}

export function port(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('Give a port from 1 to 65535, or 0 for any free one.');
}

function address(text: string): string {
  if (isIP(text)) return text;
  throw new InvalidArgumentError('Give an IP address without a port, such as 0.0.0.0.');
}
