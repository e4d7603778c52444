// Our user data in nodeadm's own parser. `nodeadm config dump` reads one file and calls nothing.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { parse } from 'yaml';
import { userDataFor } from '../../operator/cloud/aws/user-data/index.js';
import { kubeletSettings } from '../../operator/cloud/kubelet.js';
import { useFolders } from '../support/cli.js';
import { mime, readable, unreadable } from '../unit/aws/boot-data.js';
import { awsBlock, awsTemplate } from '../unit/aws/connection.js';

const cluster = {
  name: 'prod',
  endpoint: 'https://api.example.test',
  certificateAuthority: 'Q0E=',
  serviceCidr: 'fd12::/108',
  version: '1.34',
};
const taints = ['0o17', '0x1f', '1e3', 'yes', 'null', '1_000', '2026-01-01', ''].map((value, at) => ({
  key: `k${at}`,
  value,
  effect: 'NoSchedule',
}));
const kubelet = {
  ...{
    podsPerCore: 10,
    systemReserved: { cpu: 1, pid: 1000 },
    cpuCFSQuota: false,
    imageGCHighThresholdPercent: 90,
  },
  ...{ evictionSoft: { 'memory.available': '5%' }, evictionSoftGracePeriod: { 'memory.available': '1m' } },
  extraConfig: {
    cpuManagerPolicyOptions: { 'full-pcpus-only': 'true', on: 'off', '0o17': '1' },
    serializeImagePulls: false,
  },
};
const bootOf = (userData: string) => ({
  ...{ cluster, taints, labels: { team: 'data' } },
  type: { capacity: { cpu: 2, pods: 29 }, overhead: { cpu: '70m', memory: '674Mi' } },
  template: awsTemplate({ userData, kubelet, aws: { ...awsBlock, instanceStore: 'RAID0' } }),
});

describe('nodeadm', () => {
  const folder = useFolders();
  const program = process.env.POOLWRIGHT_NODEADM;
  before(() =>
    assert.ok(
      program,
      'Set POOLWRIGHT_NODEADM to the path of nodeadm. CONTRIBUTING.md says where it comes from.',
    ),
  );
  const run = (command: string, text: string) => {
    const source = `file://${join(folder({ 'user-data': text }), 'user-data')}`;
    const env = { AWS_EC2_METADATA_DISABLED: 'true' };
    return spawnSync(program!, ['config', command, '--config-source', source], { encoding: 'utf8', env });
  };

  readable.forEach((userData, index) =>
    it(`reads our settings unchanged beside user data ${index + 1}`, () => {
      const boot = bootOf(userData);
      const { status, stderr } = run('check', userDataFor(boot));
      assert.equal(status, 0, stderr);
      const { spec } = parse(run('dump', userDataFor(boot)).stdout);
      const { config } = JSON.parse(JSON.stringify(kubeletSettings(boot)));
      assert.deepEqual(spec.kubelet.config, { ...spec.kubelet.config, ...config });
      assert.deepEqual(
        [spec.cluster.name, spec.cluster.cidr, spec.instance.localStorage.strategy],
        ['prod', 'fd12::/108', 'RAID0'],
      );
      assert.ok(
        [undefined, '--max-pods=20'].includes(
          spec.kubelet.flags.findLast((it) => it.startsWith('--max-pods')),
        ),
      );
    }),
  );

  unreadable.forEach(([userData, message]) =>
    it(`fails on what validate refuses with ${message}`, () => {
      const theirs = userData.startsWith('MIME')
        ? userData
        : mime(`Content-Type: application/node.eks.aws\n\n${userData}`);
      const ours = userDataFor(bootOf(''))
        .split('--poolwright-part\n')[1]
        .replace('--poolwright-part--', '--//--');
      assert.equal(run('check', `${mime().replace('--//--', '--//')}${ours}`).status, 0);
      assert.notEqual(run('check', `${theirs.replace('--//--', '--//')}${ours}`).status, 0);
    }),
  );
});
