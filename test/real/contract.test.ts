import assert from 'node:assert/strict';
import { LocalCloud } from '../../operator/cloud/local/index.js';
import { exitAnnotation, failAnnotation, stopAnnotation } from '../../operator/sandbox/index.js';
import { Pod } from '../../operator/sdk/index.js';
import { kubeletContract } from '../support/kubelet-contract.js';
import { busybox } from '../support/objects/stories.js';
import { launchRequest, templateSpec } from '../support/launch.js';

describe('a real kubelet', () => {
  const sandbox = kubeletContract({ machines: 'real' });

  it('is not given what only the simulator can stage, and the refusal names it', async () => {
    const { client } = sandbox();
    for (const key of [failAnnotation, exitAnnotation, stopAnnotation]) {
      const metadata = { name: 'staged', namespace: 'default', annotations: { [key]: 'any' } };
      await assert.rejects(
        client.create(Pod, { metadata, spec: { containers: [busybox()] } }),
        new RegExp(`${key} is for simulated machines`),
      );
    }
    for (const [name, userData] of Object.entries({
      DiskFull: 'fault: DiskFull',
      staticPod: 'staticPod: cpu=1',
    })) {
      const request = launchRequest(name, { template: templateSpec({ userData }) });
      await assert.rejects(
        new LocalCloud({ client }).launch(request, new AbortController().signal),
        new RegExp(`${name} is for simulated machines`),
      );
    }
  });
});
