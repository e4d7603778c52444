import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { readNotice } from '../../operator/cloud/aws/interruptions.js';
import { tagKeys } from '../../operator/cloud/aws/tags.js';

// CloudFormation takes no aliases.
const { Resources } = parse(readFileSync('deploy/aws/cloudformation.yaml', 'utf8'), { maxAliasCount: 0 });
const statementsOf = (policy: string) => Resources[policy].Properties.PolicyDocument.Statement;
const statements = statementsOf('Policy');
const folder = 'operator/cloud/aws';
const sourcesOf = (isWanted: (name: string) => boolean) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.ts') && name !== 'api.ts' && isWanted(name))
    .map((name) => readFileSync(`${folder}/${name}`, 'utf8'))
    .join('\n');
const sources = sourcesOf(() => true);
const callsIn = (text: string) =>
  [...text.matchAll(/\.(?:call|pages)\(\s*'([^']+)'/g)].map(([, action]) => action);
const allowedBy = (...policies: string[]) =>
  new Set(policies.flatMap(statementsOf).flatMap(({ Action }) => Action));

describe('the CloudFormation template', () => {
  it('allows the operator every call that it makes, and besides only what a fleet does in its name', () => {
    const called = callsIn(sourcesOf((name) => !name.startsWith('doctor')));
    assert.deepEqual(allowedBy('Policy'), new Set([...called, 'iam:PassRole', 'ec2:RunInstances']));
  });

  it('allows doctor its further calls, which only read, and gives the operator none of them', () => {
    assert.deepEqual(allowedBy('Policy', 'DoctorPolicy'), new Set([...callsIn(sources), 'iam:PassRole']));
    for (const action of allowedBy('DoctorPolicy')) assert.match(action, /:(Describe|Get|Simulate)/);
    assert.deepEqual(Resources.Role.Properties.ManagedPolicyArns, [{ Ref: 'Policy' }]);
  });

  it("changes no instance profile but the cluster's own, and passes no role but the nodes'", () => {
    const resourcesOf = (pattern: RegExp) =>
      statements
        .filter(({ Action }) => Action.some((it) => pattern.test(it)))
        .map(({ Resource }) => Resource);
    const own =
      'arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/poolwright/${AWS::Region}/${ClusterName}/*';
    assert.deepEqual(resourcesOf(/^iam:(Add|Create|Delete|Remove)/), [{ 'Fn::Sub': own }]);
    assert.deepEqual(resourcesOf(/PassRole/), [{ Ref: 'NodeRoleArn' }]);
  });

  it('allows keys only through EC2, and only those that are named', () => {
    const [{ Resource, Condition }] = statementsOf('KeyPolicy');
    assert.deepEqual(
      [Resource, Object.keys(Condition.StringEquals)],
      [{ Ref: 'KmsKeyArns' }, ['kms:ViaService']],
    );
  });

  it("fits in IAM's 6,144 characters with the longest names", () => {
    const longest = {
      ClusterName: 'c'.repeat(69),
      'AWS::Region': 'ap-southeast-7',
      'AWS::Partition': 'aws-us-gov',
      'AWS::AccountId': '1'.repeat(12),
    };
    const text = JSON.stringify(Resources.Policy.Properties.PolicyDocument, (_key, value) =>
      value.Ref
        ? (longest[value.Ref] ?? 'r'.repeat(300))
        : (value['Fn::Sub']?.replace(/\$\{(.*?)\}/g, (_, name) => longest[name]) ?? value),
    );
    assert.ok(text.length < 6144, String(text.length));
  });

  it('is not bypassed by an SDK client outside the table of calls', () => {
    assert.doesNotMatch(sources, /^import (?!type)[^;]*'@aws-sdk/m);
  });

  it("changes nothing that lacks the cluster's tag", () => {
    for (const { Sid, Action, Resource, Condition } of statements) {
      if (!Action.some((action) => /^ec2:(?!Describe)/.test(action))) continue;
      // A launch only reads these.
      if (
        Resource.every((arn) =>
          /:(image|snapshot|subnet|security-group|placement-group|capacity-reservation)\/\*$/.test(
            arn['Fn::Sub'],
          ),
        )
      )
        continue;
      const {
        [`aws:ResourceTag/${tagKeys.cluster}`]: owned,
        [`aws:RequestTag/${tagKeys.cluster}`]: requested,
      } = Condition.StringEquals;
      const creates =
        Action.every((action) => /Fleet|CreateLaunch|Run/.test(action)) ||
        'ec2:CreateAction' in Condition.StringEquals;
      assert.deepEqual(owned ?? (creates && requested), { Ref: 'ClusterName' }, Sid);
    }
  });

  it('sends the queue each kind of event that the operator acts on', () => {
    const id = 'i-0123456789abcdef0';
    const reasons = Object.values(Resources)
      .filter(({ Type }) => Type === 'AWS::Events::Rule')
      .map(({ Properties: { EventPattern: pattern, Targets } }) => {
        assert.deepEqual(Targets[0].Arn, { 'Fn::GetAtt': ['Queue', 'Arn'] });
        const matched = Object.fromEntries(
          Object.entries(pattern.detail ?? {}).map(([key, [value]]) => [key, value]),
        );
        const detail = { ...matched, 'instance-id': id, affectedEntities: [{ entityValue: id }] };
        return readNotice(
          JSON.stringify({ source: pattern.source[0], 'detail-type': pattern['detail-type'][0], detail }),
        )?.reason;
      });
    assert.deepEqual(reasons, ['SpotInterruption', 'ReservationInterruption', 'StateChange', 'Maintenance']);
  });
});
