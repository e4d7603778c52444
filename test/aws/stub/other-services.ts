// The stub's answers for every service but EC2.
import { createHash } from 'node:crypto';
import { type Account, roleArn } from './account.js';
import { refuse } from './wire.js';

const md5 = (body) => createHash('md5').update(body).digest('hex');

export function otherServices(account: Account) {
  const profile = (name: string) =>
    account.profiles.get(name) ?? refuse('NoSuchEntity', `Instance Profile ${name} cannot be found.`, 404);
  const role = (name: string) =>
    account.roles[name] ?? refuse('NoSuchEntity', `The role with name ${name} cannot be found.`, 404);
  const described = (InstanceProfileName: string) => {
    const { Path, roles } = profile(InstanceProfileName);
    const Arn = `arn:aws:iam::111122223333:instance-profile${Path}${InstanceProfileName}`;
    return {
      InstanceProfileName,
      Path,
      Arn,
      Roles: roles.map((RoleName) => ({ RoleName, Arn: roleArn(RoleName) })),
    };
  };
  return {
    DescribeCluster: () => ({ cluster: account.cluster }),
    DescribeAccessEntry: ({ principalArn }) => ({
      accessEntry: {
        type: account.accessEntries[principalArn] ?? refuse('ResourceNotFoundException', 'none', 404),
      },
    }),
    GetManagedResource: ({ name }) =>
      name === account.cluster.arn ? account.shifts : refuse('ResourceNotFoundException'),

    GetParameter: ({ Name }) => {
      const variant = Name.includes('nvidia')
        ? 'ami-gpu'
        : Name.includes('neuron')
          ? 'ami-neuron'
          : 'ami-plain';
      const released = Name.startsWith('/aws/service/') && !/arm64|v0|\/0\//.test(Name) ? variant : undefined;
      return { Parameter: { Value: account.parameters[Name] ?? released ?? refuse('ParameterNotFound') } };
    },

    GetProducts: ({ Filters }) => {
      const { regionCode, tenancy, productFamily } = Object.fromEntries(
        Filters.map((it) => [it.Field, it.Value]),
      );
      const PriceList = Object.entries(account.prices).flatMap(([key, USD]) => {
        const [instanceType, region = 'us-east-1', ofTenancy = 'Shared'] = key.split(' ');
        const isOfFamily = instanceType.includes('metal') === productFamily.includes('metal');
        const terms = { OnDemand: { a: { priceDimensions: { b: { pricePerUnit: { USD } } } } } };
        return isOfFamily && region === regionCode && ofTenancy === tenancy
          ? JSON.stringify({ product: { attributes: { instanceType } }, terms })
          : [];
      });
      return { PriceList };
    },

    GetInstanceProfile: ({ InstanceProfileName }) => ({ InstanceProfile: described(InstanceProfileName) }),
    ListInstanceProfiles: ({ PathPrefix }) => ({
      InstanceProfiles: [...account.profiles.keys()]
        .map(described)
        .filter(({ Path }) => Path.startsWith(PathPrefix)),
    }),
    CreateInstanceProfile: ({ InstanceProfileName, Path }) => {
      if (account.profiles.has(InstanceProfileName)) refuse('EntityAlreadyExists', 'It exists.', 409);
      account.profiles.set(InstanceProfileName, { Path, roles: [] });
      return { InstanceProfile: described(InstanceProfileName) };
    },
    AddRoleToInstanceProfile: ({ InstanceProfileName, RoleName }) => {
      role(RoleName);
      if (profile(InstanceProfileName).roles.length > 0) refuse('LimitExceeded', 'It has a role.', 409);
      profile(InstanceProfileName).roles.push(RoleName);
      return {};
    },
    RemoveRoleFromInstanceProfile: ({ InstanceProfileName }) => (
      (profile(InstanceProfileName).roles = []),
      {}
    ),
    DeleteInstanceProfile: ({ InstanceProfileName }) => {
      if (profile(InstanceProfileName).roles.length > 0)
        refuse('DeleteConflict', 'Remove its role first.', 409);
      account.profiles.delete(InstanceProfileName);
      return {};
    },
    GetRole: ({ RoleName }) => (role(RoleName), { Role: { RoleName } }),
    SimulatePrincipalPolicy: ({ PolicySourceArn, ActionNames }) => ({
      EvaluationResults: ActionNames.member.map((EvalActionName) => ({
        EvalActionName,
        EvalDecision: role(PolicySourceArn.split('/').at(-1)).includes(EvalActionName)
          ? 'implicitDeny'
          : 'allowed',
      })),
    }),

    GetQueueUrl: () => ({ QueueUrl: 'http://127.0.0.1/queue' }),
    ReceiveMessage: () => ({
      Messages: account.messages.map((Body) => ({ Body, ReceiptHandle: Body, MD5OfBody: md5(Body) })),
    }),
    DeleteMessage: ({ ReceiptHandle }) => {
      if (account.messages.includes(ReceiptHandle))
        account.messages.splice(account.messages.indexOf(ReceiptHandle), 1);
      return {};
    },
  };
}
