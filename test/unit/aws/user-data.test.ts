import assert from 'node:assert/strict';
import { parse as parseToml } from 'smol-toml';
import { parse } from 'yaml';
import { checkTemplate, disksOf } from '../../../operator/cloud/aws/check.js';
import { userDataFor } from '../../../operator/cloud/aws/user-data.js';
import { awsBlock, awsTemplate } from './connection.js';

const cluster = {
  name: 'prod',
  endpoint: 'https://api.example.test',
  certificateAuthority: 'Q0E=',
  serviceCidr: '172.20.0.0/16',
  version: '1.34',
};
const type = { capacity: { pods: 29 }, overhead: { cpu: '70m', memory: '674Mi' } };
const labels = { 'example.com/team': 'data', 'node-role.kubernetes.io/worker': '' };
const taints = [
  { key: 'gpu', value: 'yes', effect: 'NoSchedule' },
  { key: 'gpu', effect: 'NoExecute' },
];
const boot = (spec: object) => userDataFor({ cluster, type, labels, taints, template: awsTemplate(spec) });
const partsOf = (text: string) =>
  text
    .split(/^--poolwright-part.*\n/m)
    .slice(1, -1)
    .map((part) => ({
      type: /Content-Type: ([^;\n]+)/.exec(part)![1],
      body: part.slice(part.indexOf('\n\n') + 2),
    }));
const striped = { ...awsBlock, instanceStore: 'RAID0' };

describe('user data for al2023', () => {
  it('ends with a NodeConfig that holds what the planner assumed', () => {
    const [script, ours] = partsOf(
      boot({ userData: '#!/bin/sh\necho "a: b"', aws: striped, kubelet: { kubeReserved: { cpu: 1 } } }),
    );
    assert.deepEqual(script, { type: 'text/x-shellscript', body: '#!/bin/sh\necho "a: b"\n' });
    assert.deepEqual(parse(ours.body, { version: '1.1' }).spec, {
      cluster: {
        name: 'prod',
        apiServerEndpoint: cluster.endpoint,
        certificateAuthority: 'Q0E=',
        cidr: '172.20.0.0/16',
      },
      instance: { localStorage: { strategy: 'RAID0' } },
      kubelet: {
        config: {
          maxPods: 29,
          kubeReserved: { cpu: '1', memory: '574Mi', 'ephemeral-storage': '1Gi' },
          evictionHard: { 'memory.available': '100Mi', 'nodefs.available': '10%', 'nodefs.inodesFree': '5%' },
          registerWithTaints: taints.toReversed(),
        },
        flags: ['--node-labels=example.com/team=data'],
      },
    });
  });

  it("keeps the user's MIME parts and NodeConfigs, however the file was saved", () => {
    const config = 'apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n';
    const mime = `MIME-Version: 1.0\nContent-Type: multipart/mixed;\n boundary="//"\n\n--//\nContent-Type: text/x-shellscript\n\necho\n--//\nContent-Type: application/node.eks.aws\n\n${config}--//--\n`;
    const typesOf = (userData) => partsOf(boot({ userData })).map((part) => part.type);
    const node = 'application/node.eks.aws';
    assert.deepEqual(typesOf(mime), ['text/x-shellscript', node, node]);
    assert.deepEqual(typesOf(`${config}---\n${config}---\n`), [node, node, node]);
    assert.equal(boot({ userData: `\uFEFF${mime.replaceAll('\n', '\r\n')}` }), boot({ userData: mime }));
  });
});

describe('user data for bottlerocket', () => {
  const image = { family: 'bottlerocket' };

  it("overwrites our keys and keeps the user's", () => {
    const userData =
      '[settings.kubernetes]\nmax-pods = 5\nregistry-qps = 20\n[settings.kubernetes.node-labels]\nmine = "x"';
    const text = boot({ image, userData, aws: striped });
    const { kubernetes, 'bootstrap-commands': commands } = JSON.parse(
      JSON.stringify(parseToml(text)),
    ).settings;
    assert.match(text, /^max-pods = 29\nregistry-qps = 20$/m);
    assert.deepEqual(kubernetes['node-labels'], { mine: 'x', 'example.com/team': 'data' });
    assert.deepEqual(kubernetes['node-taints'], { gpu: [':NoExecute', 'yes:NoSchedule'] });
    assert.deepEqual(commands['000-instance-store'].commands[0], ['apiclient', 'ephemeral-storage', 'init']);
  });

  it("gives pods the template's only disk", () => {
    const disks = disksOf(awsTemplate({ image, disks: [{ size: '50Gi' }] }));
    assert.deepEqual(
      disks.map(({ device, size }) => `${device} ${size}`),
      ['/dev/xvda 4Gi', '/dev/xvdb 50Gi'],
    );
  });
});

describe('a template that EC2 would refuse', () => {
  const faults = [
    [{ aws: undefined }, /aws is missing/],
    [{ userData: `#!/bin/sh\n${'é'.repeat(7500)}` }, /EC2 takes 16384/],
    [{ userData: 'echo hunter2' }, /starts with #!/],
    [{ userData: '#!/bin/sh\n--poolwright-part' }, /separates its parts/],
    [{ userData: 'Content-Type: multipart/mixed; boundary=x\n\n--x\nhunter2' }, /never ends/],
    [{ image: { family: 'bottlerocket' }, userData: '\nkey = hunter2' }, /line 2 is not valid TOML/],
    [{ image: { family: 'bottlerocket' }, userData: 'settings = "hunter2"' }, /must be a TOML table/],
    [{ image: { family: 'bottlerocket' }, disks: [{}, { device: '/dev/xvdb' }] }, /ephemeral: true/],
    [{ disks: [{ type: 'io2' }] }, /io2 needs iops/],
    [{ disks: [{ type: 'gp2', throughput: 200 }] }, /takes no throughput/],
    [{ disks: [{ encrypted: false, kmsKeyID: 'key' }] }, /needs encryption/],
    [{ tags: { 'poolwright.dev/cluster': 'theirs' } }, /is reserved/],
  ] as const;

  it('is rejected with the field to correct and a next step', () => {
    assert.throws(() => checkTemplate(awsTemplate({ disks: [{}, { device: '/dev/xvdb', type: 'io2' }] })), {
      message: 'disks[1]: io2 needs iops. Add it.',
      problem: 'disks[1]: io2 needs iops',
      path: ['disks', 1],
      fix: 'add it',
    });
    for (const [spec] of faults)
      assert.throws(
        () => checkTemplate(awsTemplate(spec)),
        ({ path, fix }) => path[0] in spec && /^[a-z].*[^.]$/.test(fix ?? ''),
      );
  });

  it('is rejected with its cause, and without quoting its user data', () => {
    for (const [spec, message] of faults) {
      assert.throws(() => checkTemplate(awsTemplate(spec)), { name: 'TemplateRejected', message });
      assert.throws(
        () => checkTemplate(awsTemplate(spec)),
        (error: Error) => !error.message.includes('hunter2'),
      );
    }
  });
});
