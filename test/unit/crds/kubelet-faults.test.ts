import assert from 'node:assert/strict';
import { kubeletFaults, NodeTemplate } from '../../../crds/index.js';
import { parseManifests } from '../../../gitops/load/index.js';
import { ImageResolver } from '../../../operator/controllers/nodetemplate/images.js';
import { templateProblems } from '../../../operator/input/index.js';

const specOf = (kubelet) => NodeTemplate.spec.parse({ kubelet });

describe('kubelet settings that a kubelet refuses', () => {
  it('are a threshold of zero that is no percentage, and a DNS server that is no address', () => {
    const isRefused = (kubelet) => kubeletFaults(specOf(kubelet)).length > 0;
    const thresholds = [0, '0', '0Mi', '0.0', '0%', '100%', '1', '100Mi'];
    const servers = ['kube-dns', '10.0.0.256', '10.0.0.10:53', '10.0.0.10', '010.0.0.010', 'fd00::a'];
    assert.deepEqual(
      thresholds.filter((it) => isRefused({ evictionHard: { 'memory.available': it } })),
      thresholds.slice(0, 4),
    );
    assert.deepEqual(
      servers.filter((it) => isRefused({ clusterDNS: [it] })),
      servers.slice(0, 3),
    );
  });

  it('are reported with their file and line, on any cloud', () => {
    const lines = [
      'apiVersion: poolwright.dev/v1',
      'kind: NodeTemplate',
      'metadata: { name: default }',
      'spec:',
      '  kubelet:',
      '    evictionHard: { memory.available: 0 }',
      '    clusterDNS: [kube-dns]',
    ];
    const problems = templateProblems(
      parseManifests([{ path: 'a.yaml', bytes: Buffer.from(lines.join('\n')) }]),
      [],
    );
    assert.deepEqual(
      problems.map(({ file, line }) => `${file}:${line}`),
      ['a.yaml:6', 'a.yaml:7'],
    );
  });

  it('get the template rejected before its cloud is asked', async () => {
    const { rejected } = await new ImageResolver({}).resolve(
      specOf({ evictionHard: { 'nodefs.available': 0 } }),
      {},
    );
    assert.match(rejected, /nodefs.available at zero. Write 0% to turn/);
  });
});
