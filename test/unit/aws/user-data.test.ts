import assert from 'node:assert/strict';
import { parse as parseToml } from 'smol-toml';
import { parse } from 'yaml';
import { kubeletFaults } from '../../../crds/index.js';
import { checkTemplate } from '../../../operator/cloud/aws/check.js';
import { disksOf } from '../../../operator/cloud/aws/disks.js';
import { userDataFor } from '../../../operator/cloud/aws/user-data/index.js';
import { aws as provider } from '../../../operator/cloud/aws/provider.js';
import { nodeConfig, unreadable } from './boot-data.js';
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
    assert.equal(boot({ userData: mime.replace('--//--', '--//') }), boot({ userData: mime }));
  });

  it("repeats as a flag each setting that the user's flags would beat", () => {
    const flags = [
      '--max-pods=110',
      '--kube-reserved',
      'cpu=1',
      '--register-with-taints=own=1:NoSchedule,gpu:NoExecute',
      '--v=2',
    ];
    const { flags: ours } = parse(partsOf(boot({ userData: nodeConfig({ kubelet: { flags } }) })).at(-1).body)
      .spec.kubelet;
    assert.deepEqual(ours.slice(1), [
      '--max-pods=29',
      '--kube-reserved=cpu=70m,memory=574Mi,ephemeral-storage=1Gi',
      '--register-with-taints=own=1:NoSchedule,gpu:NoExecute,gpu=yes:NoSchedule',
    ]);
  });

  it('quotes a taint that nodeadm would read as a number', () => {
    const text = userDataFor({
      cluster,
      type,
      labels,
      taints: [{ key: 'a', value: '0o17', effect: 'NoSchedule' }],
      template: awsTemplate(),
    });
    assert.match(text, /value: "0o17"/);
  });
});

describe('odd user data', () => {
  it('is not quoted in a warning of the YAML library, which would reach the log', async () => {
    const warnings = [];
    const note = ({ message }) => warnings.push(message);
    process.on('warning', note);
    const userData = 'apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  { token: s3cret }: 1\n';
    boot({ userData });
    await new Promise(setImmediate);
    process.off('warning', note);
    assert.deepEqual(warnings, []);
  });

  it("is refused where it is nested deeper than the parser's stack", () => {
    assert.throws(
      () => boot({ userData: `${'? '.repeat(8000)}a\nb: 1\n` }),
      /userData: it is nested too deeply/,
    );
  });

  it('is read where keys are maps whose keys are maps', () => {
    const userData = `apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nx: ${'{'.repeat(40)}a${'}'.repeat(40)}\n`;
    assert.equal(partsOf(boot({ userData })).length, 2);
  });

  it('is refused where an alias has no anchor, without its name', () => {
    const userData = 'apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: *hunter2\n';
    assert.throws(() => boot({ userData }), { name: 'TemplateRejected', message: /^(?!.*hunter2).*alias/ });
  });

  it('is refused where its TOML tables are nested too deeply to be written', () => {
    const userData = `[a${'.a'.repeat(2000)}]\n`;
    assert.throws(() => boot({ image: { family: 'bottlerocket' }, userData }), /nested too deeply/);
  });

  it('has half a surrogate pair replaced, as the API server would', () => {
    const userData = '[settings.kubernetes.node-labels]\n"a\udc00" = "b"\n';
    assert.match(boot({ image: { family: 'bottlerocket' }, userData }), /"a\ufffd" = "b"/);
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

  it('has the other kubelet settings under its own names', () => {
    const kubelet = {
      ...{
        evictionSoft: { 'memory.available': '5%' },
        evictionSoftGracePeriod: { 'memory.available': '1m30s' },
      },
      ...{
        evictionMaxPodGracePeriod: 60,
        imageGCHighThresholdPercent: 70,
        imageGCLowThresholdPercent: 50,
        cpuCFSQuota: false,
      },
    };
    const { kubernetes } = JSON.parse(JSON.stringify(parseToml(boot({ image, kubelet })))).settings;
    assert.deepEqual(kubernetes, {
      ...kubernetes,
      ...{
        'eviction-soft': { 'memory.available': '5%' },
        'eviction-soft-grace-period': { 'memory.available': '90s' },
      },
      ...{ 'eviction-max-pod-grace-period': 60, 'cpu-cfs-quota-enforced': false },
      ...{ 'image-gc-high-threshold-percent': '70', 'image-gc-low-threshold-percent': '50' },
    });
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
    [{ disks: [{}, { device: '/dev/xvdb', type: 'st1' }] }, /size of st1 is from 125Gi/],
    [{ disks: [{ type: 'st1', size: '200Gi' }] }, /cannot boot from st1/],
    [{ disks: [{ iops: 100 }] }, /iops of gp3 is from 3000/],
    [{ disks: [{ iops: 16_000 }] }, /500 iops for each GiB/],
    [{ disks: [{ throughput: 5000 }] }, /throughput of gp3 is from 125 to 2000/],
    [{ disks: [{ throughput: 1000 }] }, /needs 4000 iops/],
    [{ disks: [{ type: 'gp2', size: '20Ti' }] }, /to 16384Gi/],
    [{ disks: [{ volumeInitializationRate: 100 }] }, /is for a snapshot/],
    [{ disks: [{ device: '/dev/xvdb' }] }, /none is the image's root/],
    [
      { image: { family: 'bottlerocket' }, kubelet: { evictionHard: { 'nodefs.available': '100%' } } },
      /refuses 100%/,
    ],
    [{ image: { family: 'bottlerocket' }, kubelet: { clusterDNS: ['010.0.0.10'] } }, /plain IP addresses/],
    [{ image: { family: 'bottlerocket' }, kubelet: { extraConfig: { a: 1 } } }, /does not read it/],
    ...unreadable.map(([userData, message]) => [{ userData }, message]),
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

describe('validate, on kubelet settings in user data', () => {
  const check = async (spec) => (await provider.checkTemplate())(awsTemplate(spec));
  const bottlerocket = (line: string) => ({
    image: { family: 'bottlerocket' },
    userData: `[settings.kubernetes]\n${line}`,
  });
  const al2023 = (kubelet: object) => ({ userData: nodeConfig({ kubelet }) });

  it('refuses one that would be overridden or unplanned, and says where it belongs', async () => {
    for (const [spec, fix] of [
      [al2023({ flags: ['--max-pods=110'] }), 'move it to kubelet.maxPods'],
      [
        al2023({ flags: ['--eviction-hard=memory.available<1Gi'] }),
        'move it to kubelet.evictionHard.memory.available',
      ],
      [al2023({ flags: ['--register-with-taints=a:NoSchedule'] }), /the pool's taints/],
      [al2023({ config: { kubeReserved: { cpu: '1' } } }), 'move it to kubelet.kubeReserved.cpu'],
      [al2023({ config: { podsPerCore: 4 } }), 'move it to kubelet.podsPerCore'],
      [al2023({ maxPodsExpression: 'max_pods' }), /kubelet.podsPerCore or aws.cni/],
      [bottlerocket('max-pods = 110'), 'move it to kubelet.maxPods'],
      [bottlerocket('system-reserved.memory = "1Gi"'), 'move it to kubelet.systemReserved.memory'],
    ])
      await assert.rejects(check(spec), { name: 'TemplateRejected', fix });
  });

  it('passes one that the template says too, and one that changes no room', async () => {
    assert.deepEqual(
      await check({
        ...al2023({ config: { kubeReserved: { cpu: '1000m' } } }),
        kubelet: { kubeReserved: { cpu: 1 } },
      }),
      [],
    );
    assert.deepEqual(await check(bottlerocket('eviction-hard."imagefs.available" = "15%"')), []);
  });

  it('warns of bootstrap.sh on al2023, and of a pid reservation on a pinned Bottlerocket', async () => {
    const problems = async (spec) => (await check(spec)).map(({ problem }) => problem).join();
    assert.match(
      await problems({ userData: '#!/bin/sh\n/etc/eks/bootstrap.sh prod' }),
      /only prints an error/,
    );
    assert.equal(await problems({ userData: '#!/bin/sh\n# no /etc/eks/bootstrap.sh here' }), '');
    assert.match(
      await problems({
        image: { family: 'bottlerocket', version: 'v1.30.0' },
        kubelet: { kubeReserved: { pid: 1000 } },
      }),
      /pid reservation/,
    );
  });
});

describe('kubelet settings that a kubelet refuses', () => {
  it('are named with their next step', () => {
    const fixesOf = (kubelet) => kubeletFaults(awsTemplate({ kubelet })).map(({ fix }) => fix);
    assert.deepEqual(fixesOf({ evictionSoft: { 'pid.available': '5%' } }), [
      'add one to kubelet.evictionSoftGracePeriod',
    ]);
    assert.deepEqual(fixesOf({ imageGCHighThresholdPercent: 70 }), ['give both']);
    assert.deepEqual(fixesOf({ extraConfig: { maxPods: 5, serializeImagePulls: false } }), [
      'write it as kubelet.maxPods',
    ]);
  });
});
