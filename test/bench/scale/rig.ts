// The built operator on a real control plane, with a witness.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startSandbox } from '../../../dist/operator/sandbox/index.js';
import { startOperator } from './operator-process.js';
import { startWitness } from './witness.js';

export async function onCluster(nodeFlags, work) {
  const dir = mkdtempSync(join(tmpdir(), 'poolwright-bench-'));
  let sandbox, witness, operator;
  try {
    sandbox = await startSandbox({ dir });
    witness = await startWitness(sandbox.kubeconfig);
    operator = await startOperator(sandbox.kubeconfig, nodeFlags);
    return await work({ witness, operator });
  } finally {
    for (const part of [operator, witness, sandbox]) await part?.stop();
    rmSync(dir, { recursive: true, force: true });
  }
}

export async function settled({ operator, witness }) {
  const deadline = performance.now() + 20 * 60_000;
  while (!witness.hasSettled()) {
    if (performance.now() > deadline) throw new Error('The fleet did not settle in 20 minutes.');
    await operator.during(sleep(250));
  }
}
