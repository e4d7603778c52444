// An operator from `defineOperator`, installed from the manifests that it prints. No image is built: its Deployment's
// arguments run as a process under its own account, and its Service leads to that process.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { stringify } from 'yaml';
import { freePort } from '../../operator/sandbox/ports.js';
import { kubeconfigOfAccount } from '../../operator/testing/account.js';
import { objectsIn } from './chart.js';
import { neutralEnv } from './cli.js';
import { eventually } from './control-plane.js';
import { runProgram } from './programs.js';

/**
 * `program` holds node's arguments, up to the program's own. With real machines the API server reaches a Service only on a node.
 * So `byUrl` has it call this host instead, and the operator serves the API server's own certificate from files.
 */
export async function deployOperator(cluster, program: string[], { byUrl = false } = {}) {
  const { kubeconfig, ca, servingFiles } = cluster.controlPlane;
  const env = { ...process.env, ...neutralEnv };
  const { stdout } = await promisify(execFile)(
    process.execPath,
    [...program, 'manifests', '--image', 'localhost/none'],
    { env },
  );
  const apply = (input: string, ...more: string[]) =>
    runProgram('kubectl', ['apply', '--server-side', ...more, '-f', '-'], { kubeconfig, input });
  const objects = objectsIn(stdout.replaceAll('9443', String(await freePort())));
  const [deployment, service] = ['Deployment', 'Service'].map((kind) =>
    objects.find((it) => it.kind === kind),
  );
  objects[0].metadata.labels = { 'pod-security.kubernetes.io/warn': 'restricted' };
  await apply(stringify(objects[0]));
  await apply(stdout, '--dry-run=server', '--warnings-as-errors');
  service.spec = { type: 'ExternalName', externalName: 'localhost' };
  deployment.spec.replicas = 0;
  const certDir = dirname(servingFiles.certFile);
  for (const hook of byUrl
    ? objects.flatMap((it) => it.webhooks ?? it.spec?.conversion?.webhook ?? [])
    : []) {
    const { port, path } = hook.clientConfig.service;
    hook.clientConfig = { url: `https://127.0.0.1:${port}${path}`, caBundle: btoa(ca) };
    cpSync(servingFiles.certFile, join(certDir, 'tls.crt'));
    cpSync(servingFiles.keyFile, join(certDir, 'tls.key'));
  }
  const yaml = objects.map((it) => stringify(it)).join('---\n');
  await apply(yaml);

  const { serviceAccountName, containers } = deployment.spec.template.spec;
  const port = await freePort();
  const args = containers[0].args.map((it) =>
    it.replace('0.0.0.0', '127.0.0.1').replace('--http-port=8080', `--http-port=${port}`),
  );
  if (byUrl) args.push(`--cert-dir=${certDir}`);
  const KUBECONFIG = await kubeconfigOfAccount(cluster, deployment.metadata.namespace, serviceAccountName);
  const child = spawn(process.execPath, [...program, ...args], {
    env: { ...env, KUBECONFIG },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const ended = once(child, 'close');
  const operator = {
    log: '',
    account: KUBECONFIG,
    applyAgain: () => apply(yaml),
    stop: async () => void (child.kill(), await ended),
  };
  child.stderr.on('data', (text) => (operator.log += text));
  await eventually(
    async () => (await fetch(`http://127.0.0.1:${port}${containers[0].readinessProbe.httpGet.path}`)).ok,
    { timeout: 120_000 },
  ).catch(async (cause) => {
    await operator.stop();
    throw new Error(`The operator is not ready:\n${operator.log}`, { cause });
  });
  return operator;
}
