import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { actions } from '../../operator/cloud/aws/api.js';
import { readNotice } from '../../operator/cloud/aws/interruptions.js';
import { tagKeys } from '../../operator/cloud/aws/tags.js';

// CloudFormation takes no aliases.
const { Resources } = parse(readFileSync('deploy/aws/cloudformation.yaml', 'utf8'), { maxAliasCount: 0 });
const statements = Resources.Policy.Properties.PolicyDocument.Statement;
const folder = 'operator/cloud/aws';
const sources = readdirSync(folder)
  .filter((name) => name !== 'api.ts')
  .map((name) => readFileSync(`${folder}/${name}`, 'utf8'))
  .join('\n');

describe('the CloudFormation template', () => {
  it('allows every call that the code makes, and besides only passing the node role', () => {
    const called = new Set(
      [...sources.matchAll(/\.(?:call|pages)\(\s*'([^']+)'/g)].map(([, action]) => action),
    );
    assert.deepEqual(called, new Set(actions));
    assert.deepEqual(new Set(statements.flatMap(({ Action }) => Action)), called.add('iam:PassRole'));
  });

  it('is not bypassed by an SDK client outside the table of calls', () => {
    assert.doesNotMatch(sources, /^import (?!type)[^;]*'@aws-sdk/m);
  });

  it("changes nothing that lacks the cluster's tag", () => {
    for (const { Sid, Action, Resource, Condition } of statements) {
      if (!Action.some((action) => /^ec2:(?!Describe)/.test(action))) continue;
      // A launch only reads these.
      if (Resource.every((arn) => /:(image|snapshot|subnet|security-group)\/\*$/.test(arn['Fn::Sub'])))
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
    assert.deepEqual(reasons, ['SpotInterruption', 'StateChange', 'Maintenance']);
  });
});
