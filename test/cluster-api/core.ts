// Installs Cluster API's core in a management cluster: the real one from a folder, or else a stand-in.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync, readdirSync, readFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { freePort } from '../../operator/sandbox/ports.js';
import { objectsIn } from '../support/chart.js';
import { eventually } from '../support/control-plane.js';
import { runProgram } from '../support/programs.js';
import { startCoreStandIn } from './core-stand-in.js';
import * as kinds from './kinds.js';

/** It holds `manager`, `webhooks.yaml`, and the CRDs of the core and of the kubeadm bootstrap provider in `crds/`. */
export const realFolder = process.env.POOLWRIGHT_CLUSTER_API_DIR;

const read = (...path: string[]) => objectsIn(readFileSync(join(realFolder, ...path), 'utf8'));

export const applyAll = (kubeconfig: string, items: object[]) =>
  runProgram('kubectl', ['apply', '--server-side', '-f', '-'], {
    kubeconfig,
    input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
  });

/** Gives a function that stops it. */
export async function startCore(plane, management, workload) {
  const real = realFolder ? readdirSync(join(realFolder, 'crds')).flatMap((file) => read('crds', file)) : [];
  for (const { metadata } of real) metadata.labels = kinds.contractLabel;
  const ours = Object.values(kinds).filter((it) => it.plural);
  const lacking = ours
    .map(kinds.crdOf)
    .filter(({ metadata }) => !real.some((it) => it.metadata.name === metadata.name));
  await applyAll(plane.kubeconfig, [...real, ...lacking]);
  await eventually(() => Promise.all(ours.map((kind) => management.list(kind))));
  return realFolder ? startManager(plane) : startCoreStandIn(management, workload);
}

async function startManager({ kubeconfig, ca, servingFiles: { certFile, keyFile } }) {
  if (Object.keys(networkInterfaces()).join() !== 'lo')
    throw new Error('The real manager listens on every address. Start it with npm run test:cluster-api.');
  const [port, health] = [await freePort(), await freePort()];
  const args = [
    ...[
      `--kubeconfig=${kubeconfig}`,
      '--diagnostics-address=0',
      `--health-addr=127.0.0.1:${health}`,
      `--webhook-port=${port}`,
    ],
    ...[
      `--webhook-cert-dir=${dirname(certFile)}`,
      `--webhook-cert-name=${basename(certFile)}`,
      `--webhook-key-name=${basename(keyFile)}`,
    ],
  ];
  const logFile = `${kubeconfig}.manager.log`;
  const child = spawn(join(realFolder, 'manager'), args, {
    env: {},
    stdio: ['ignore', 'ignore', openSync(logFile, 'w')],
  });
  const ended = once(child, 'close');
  const stop = async () => void (child.kill('SIGKILL'), await ended);
  await eventually(async () => (await fetch(`http://127.0.0.1:${health}/readyz`)).ok, {
    timeout: 120_000,
  }).catch(async (cause) => {
    await stop();
    throw new Error(`The manager is not ready:\n${readFileSync(logFile, 'utf8').slice(-3000)}`, { cause });
  });
  const configurations = read('webhooks.yaml');
  for (const hook of configurations.flatMap(({ webhooks }) => webhooks))
    hook.clientConfig = {
      url: `https://127.0.0.1:${port}${hook.clientConfig.service.path}`,
      caBundle: btoa(ca),
    };
  await applyAll(kubeconfig, configurations);
  return stop;
}
