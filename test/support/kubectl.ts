import { execFile } from 'node:child_process';
import path from 'node:path';
import { promisify } from 'node:util';
import { findPrograms } from './programs.js';

/** Runs the real kubectl against that cluster, and gives what it prints. */
export async function kubectl(kubeconfig: string, ...args: string[]) {
  const program = (await findPrograms(['kubectl'])).kubectl;
  const cache = path.join(path.dirname(kubeconfig), 'kubectl-cache');
  const flags = ['--kubeconfig', kubeconfig, '--cache-dir', cache];
  return (await promisify(execFile)(program, [...flags, ...args], { maxBuffer: 2 ** 26 })).stdout;
}
