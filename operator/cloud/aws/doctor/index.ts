// What `poolwright doctor` asks of an AWS account. It launches nothing. It makes a launch template, and the instance
// profile of a role, which the operator would make too and deletes once they are unused.
import type { Doctor, Examination, ExaminedTemplate } from '../../provider.js';
import type { Account } from '../account.js';
import { codeOf } from '../api.js';
import { queueUrlOf } from '../interruptions.js';
import { stack } from '../optional.js';
import { type AwsConnection, queueFlag } from '../provider.js';
import { settingsOf } from '../settings.js';
import { checkPlugins, devicesOf } from './devices.js';
import { type Finding, ifAllowed } from './finding.js';
import { checkCni, checkGroups, checkRoutes } from './network.js';
import { checkAccess, checkPolicies, nodeRoleOf } from './node-role.js';
import { rehearse } from './rehearsal.js';

export const doctor: Doctor<AwsConnection> = {
  remedies: [
    [
      /Credentials|ExpiredToken|InvalidClientTokenId|UnrecognizedClient|AuthFailure/,
      'Give it AWS credentials: Pod Identity or IRSA in the cluster, a profile outside it.',
    ],
    [
      /UnauthorizedOperation|AccessDenied/,
      `Give this identity the policy in ${stack}, with this cluster's name and node role.`,
    ],
    [/eks:DescribeCluster.*NotFound/, 'Correct --cluster-name or AWS_REGION.'],
    [/sqs:GetQueueUrl/, `Correct ${queueFlag}, or create the queue with ${stack}.`],
    [/instance ?profile/i, 'Correct aws.instanceProfile.'],
  ],

  async credentials({ connection, settings, signal }) {
    const { version, isIpv6 } = await connection.cloud().account.lookup.cluster(signal);
    return `they reach the EKS cluster ${settings.clusterName}, Kubernetes ${version}${isIpv6 ? ' on IPv6' : ''}`;
  },

  async account({ connection, settings, signal, check }) {
    const { api, lookup, regional, shifts } = connection.cloud().account;
    const queue = settings.flags[queueFlag];
    if (queue) await check('Interruption queue', () => queueUrlOf(api, queue, signal));
    for (const note of regional.warnings) await check('Prices', () => Promise.resolve({ note }));
    await check('Status checks', () =>
      ifAllowed(() =>
        api.call('ec2:DescribeInstanceStatus', { MaxResults: 5 }, signal).then(() => 'they can be read'),
      ),
    );
    await check('Zonal shift', async () => {
      const note = await shifts.refresh(signal);
      return note
        ? { note }
        : (await lookup.cluster(signal)).hasZonalShift
          ? 'it is followed'
          : 'it is off in this cluster';
    });
  },

  async template(examination, template) {
    const { connection, signal, check } = examination;
    const { name, spec, images } = template;
    if (!images) return;
    const cloud = connection.cloud();
    const findings: [string, Finding][] = [];
    const hasNetwork = await check(`Subnets of ${name}`, async () => {
      const {
        subnets,
        zones,
        securityGroups,
        reservations = [],
        shiftedZones = [],
        warnings = [],
      } = await cloud.network(spec, signal);
      for (const { id, instanceType, zone, available } of reservations)
        findings.push([`Reservation ${id}`, `it takes ${available} more ${instanceType} in ${zone}`]);
      for (const zone of shiftedZones)
        findings.push(['Zonal shift', { note: `nothing is launched in ${zone}.` }]);
      for (const note of warnings.filter((it) => !cloud.account.regional.warnings.includes(it)))
        findings.push([`NodeTemplate ${name}`, { note }]);
      const found = `${subnets.length} ${subnets.length === 1 ? 'subnet' : 'subnets'}`;
      return `${found} in ${zones.join(', ')}, with ${securityGroups.join(', ')}`;
    });
    if (!hasNetwork) return;
    for (const [subject, finding] of findings) await check(subject, () => Promise.resolve(finding));
    await checkJoining(examination, template);
    await checkLaunches(examination, template);
  },
};

/** The usual causes of a node that never joins. */
async function checkJoining(
  { connection, client, signal, check }: Examination<AwsConnection>,
  { name, spec }: ExaminedTemplate,
): Promise<void> {
  const { account } = connection.cloud();
  const settings = settingsOf(spec);
  const found: { role?: string } = {};
  await check(`Node role of ${name}`, () =>
    ifAllowed(async () => (found.role = await nodeRoleOf(account, settings, signal))),
  );
  const { role } = found;
  if (role !== undefined) {
    await check(`Cluster access of ${name}`, () =>
      ifAllowed(() => checkAccess(account, client, role, signal)),
    );
    await check(`Node policies of ${name}`, () => ifAllowed(() => checkPolicies(account, role, signal)));
  }
  await check(`Security groups of ${name}`, () => checkGroups(account, settings, signal));
  await check(`Routes of ${name}`, () => ifAllowed(() => checkRoutes(account, settings, signal)));
  await check(`CNI of ${name}`, () => checkCni(account, client, settings, signal));
  await check(`Disk keys of ${name}`, () => ifAllowed(() => checkKeys(account, spec, signal)));
}

/** No dry run tries a key. EC2 ends the machine a moment after a launch that it has accepted. */
async function checkKeys(
  { api }: Account,
  { disks }: ExaminedTemplate['spec'],
  signal: AbortSignal,
): Promise<Finding> {
  const keys = new Set<string>();
  for (const { kmsKeyID } of disks.filter(({ encrypted }) => encrypted))
    keys.add(
      kmsKeyID ?? (await api.call('ec2:GetEbsDefaultKmsKeyId', {}, signal)).KmsKeyId ?? 'alias/aws/ebs',
    );
  const own = [...keys].filter((key) => !key.endsWith('alias/aws/ebs'));
  if (own.length === 0) return 'they need no permission';
  return {
    note: `disks are encrypted with ${own.join(' and ')}. Unless ${stack} has that in KmsKeyArns and the key's policy allows it, each machine ends at once.`,
  };
}

async function checkLaunches(
  { connection, client, signal, check }: Examination<AwsConnection>,
  { name, spec, pools }: ExaminedTemplate,
): Promise<void> {
  const { account } = connection.cloud();
  if (pools.some(({ allowsSpot }) => allowsSpot))
    await check(`Spot for ${name}`, () => ifAllowed(() => checkSpotRole(account, signal)));
  for (const { name: pool, request } of pools) {
    await check(`Launch of ${pool}`, () =>
      request
        ? rehearse(account, request, signal)
        : Promise.reject(
            new Error('It can launch nothing. Run poolwright validate with --catalog to see why.'),
          ),
    );
    const type = (await account.types(signal)).find((it) => it.name === request?.offerings[0]?.instanceType);
    const devices = type ? devicesOf(type, settingsOf(spec), spec.image.family) : [];
    if (devices.length > 0) await check(`Devices of ${pool}`, () => checkPlugins(client, devices));
  }
}

async function checkSpotRole({ api }: Account, signal: AbortSignal): Promise<Finding> {
  try {
    await api.call('iam:GetRole', { RoleName: 'AWSServiceRoleForEC2Spot' }, signal);
    return 'its service-linked role exists';
  } catch (cause) {
    if (!codeOf(cause).startsWith('NoSuchEntity')) throw cause;
    const run = 'aws iam create-service-linked-role --aws-service-name spot.amazonaws.com';
    throw new Error(`Spot lacks its service-linked role. Run: ${run}`, { cause });
  }
}
