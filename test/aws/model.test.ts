import assert from 'node:assert/strict';
import { note, problemsOfRequests } from './model.js';

describe("the check against the SDK's model", () => {
  it('finds an unknown field, an unknown value and a missing field', () => {
    assert.equal(problemsOfRequests(), '');
    note('ec2:CreateLaunchTemplate', { LaunchTemplateName: 'a', LaunchTemplateData: { Monitor: true } });
    note('ec2:DescribeInstanceTypeOfferings', { LocationType: 'zone' });
    note('iam:GetRole', {});
    assert.match(problemsOfRequests(), /Monitor[^]*"zone"[^]*RoleName/);
  });
});
