// The instance profile of a template that names a role. Each role has its own, so a new role changes no running machine.
import type { InstanceProfile } from '@aws-sdk/client-iam';
import { digest } from '../../../crds/index.js';
import type { Logger } from '../../sdk/index.js';
import { type Api, AwsError, codeOf, isDenied } from './api.js';
import { OptionalFeature, stack } from './optional.js';
import { type AwsSettings, reject } from './settings.js';

const freshMs = 10 * 60_000;
/** A revision that can still launch may have no machine. If its profile was deleted, the next launch makes it again. */
const idleMs = 60 * 60_000;

const ignoring =
  (code: string) =>
  (error: unknown): undefined => {
    if (!codeOf(error).startsWith(code)) throw error;
    return undefined;
  };

export class InstanceProfiles {
  readonly #api: Api;
  /** It keeps the profiles of clusters and regions apart, and bounds what the policy allows. */
  readonly #path: string;
  readonly #made: OptionalFeature<true>;
  readonly #listed: OptionalFeature<InstanceProfile[]>;
  readonly #lastUsed = new Map<string, number>();

  constructor(api: Api, cluster: string, log: Logger) {
    const around = { clock: api.clock, log };
    this.#api = api;
    this.#path = `/poolwright/${api.region}/${cluster}/`;
    this.#made = new OptionalFeature('the instance profile of aws.role may be missing', freshMs, around);
    this.#listed = new OptionalFeature('unused instance profiles are kept', idleMs, around);
  }

  nameOf({ role, instanceProfile }: AwsSettings): string {
    return instanceProfile ?? `poolwright-${digest([this.#path, role], 32)}`;
  }

  /** Throws TemplateRejected. While IAM does not answer it only warns, as the profile is then likely to exist. */
  async ensure(settings: AwsSettings, signal: AbortSignal, purpose?: 'launch'): Promise<string | undefined> {
    const { role } = settings;
    if (role === undefined) return undefined;
    const name = this.nameOf(settings);
    this.#lastUsed.set(name, this.#api.clock.monotonic());
    const last = this.#made.last(name);
    if (purpose === 'launch' && (last.value ?? last.warning)) return undefined;
    return (await this.#made.get(name, () => this.#make(name, role, signal))).warning;
  }

  /** For when EC2 does not know the profile. */
  forget(settings: AwsSettings): void {
    this.#made.forget(this.nameOf(settings));
  }

  async #make(InstanceProfileName: string, RoleName: string, signal: AbortSignal): Promise<true> {
    const api = this.#api;
    try {
      const found = await api
        .call('iam:GetInstanceProfile', { InstanceProfileName }, signal)
        .catch(ignoring('NoSuchEntity'));
      if (found?.InstanceProfile?.Roles?.length) return true;
      if (!found)
        await api
          .call('iam:CreateInstanceProfile', { InstanceProfileName, Path: this.#path }, signal)
          .catch(ignoring('EntityAlreadyExists'));
      // A profile takes one role, so the limit says that an earlier try got through.
      await api
        .call('iam:AddRoleToInstanceProfile', { InstanceProfileName, RoleName }, signal)
        .catch(ignoring('LimitExceeded'));
      return true;
    } catch (error) {
      if (!(error instanceof AwsError)) throw error;
      if (isDenied(error.code))
        reject(
          ['aws', 'role'],
          `aws.role: ${error.action} is not allowed for the role ${RoleName}`,
          `update the stack from ${stack} with that role in NodeRoleArn, or give aws.instanceProfile`,
        );
      // The same code can mean that IAM does not show the new profile yet.
      if (/^(NoSuchEntity|Validation)/.test(error.code) && !error.detail.includes(InstanceProfileName))
        reject(['aws', 'role'], `aws.role: there is no role ${RoleName} in this account`, 'correct it');
      if (error.code.startsWith('NoSuchEntity'))
        throw new Error(`IAM does not show ${InstanceProfileName} yet.`, { cause: error });
      throw error;
    }
  }

  /** Deletes those that no template has asked for in an hour, and that no instance has, be it ours or released. */
  async collect(signal: AbortSignal): Promise<void> {
    const api = this.#api;
    const { value: profiles = [] } = await this.#listed.get('', async () => {
      const request = { PathPrefix: this.#path, MaxItems: 1000 };
      return (await api.call('iam:ListInstanceProfiles', request, signal)).InstanceProfiles ?? [];
    });
    for (const { InstanceProfileName = '', Arn = '', Roles = [] } of profiles) {
      const isIdle = (): boolean =>
        api.clock.monotonic() - (this.#lastUsed.get(InstanceProfileName) ?? 0) >= idleMs;
      if (!this.#lastUsed.has(InstanceProfileName))
        this.#lastUsed.set(InstanceProfileName, api.clock.monotonic());
      if (!isIdle()) continue;
      const Filters = [
        { Name: 'iam-instance-profile.arn', Values: [Arn] },
        {
          Name: 'instance-state-name',
          Values: ['pending', 'running', 'shutting-down', 'stopping', 'stopped'],
        },
      ];
      const pages = await api.pages('ec2:DescribeInstances', { Filters, MaxResults: 1000 }, signal);
      const isUnused =
        isIdle() && !pages.some((page) => page.Reservations?.some((it) => it.Instances?.length));
      this.#lastUsed.set(InstanceProfileName, api.clock.monotonic());
      if (!isUnused) continue;
      this.#made.forget(InstanceProfileName);
      for (const { RoleName } of Roles)
        await api
          .call('iam:RemoveRoleFromInstanceProfile', { InstanceProfileName, RoleName }, signal)
          .catch(ignoring('NoSuchEntity'));
      await api
        .call('iam:DeleteInstanceProfile', { InstanceProfileName }, signal)
        .catch(ignoring('NoSuchEntity'));
      this.#listed.forget('');
    }
  }
}
