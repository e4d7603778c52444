// The snapshots that a template's disks start from. EC2 would tell of a wrong one only by ending the machine.
import type { Snapshot } from '@aws-sdk/client-ec2';
import type { TemplateSpec } from '../../../crds/index.js';
import type { Logger } from '../../sdk/index.js';
import type { Api } from './api.js';
import { gibOf } from './disks.js';
import { OptionalFeature } from './optional.js';
import { reject } from './settings.js';

export class Snapshots {
  readonly #api: Api;
  readonly #described: OptionalFeature<Snapshot[]>;

  constructor(api: Api, log: Logger) {
    this.#api = api;
    this.#described = new OptionalFeature('snapshots are not checked', 5 * 60_000, { clock: api.clock, log });
  }

  /** Throws TemplateRejected. Gives a warning if it could not look. */
  async check({ disks }: TemplateSpec, signal: AbortSignal): Promise<string | undefined> {
    const Values = disks.flatMap(({ snapshotID }) => snapshotID ?? []);
    if (Values.length === 0) return undefined;
    const { value: found, warning } = await this.#described.get(Values.join(), async () => {
      const request = { Filters: [{ Name: 'snapshot-id', Values }] };
      return (await this.#api.pages('ec2:DescribeSnapshots', request, signal)).flatMap(
        (it) => it.Snapshots ?? [],
      );
    });
    disks.forEach((disk, index) => {
      if (!found || disk.snapshotID === undefined) return;
      const refuse = (cause: string, fix: string): never =>
        reject(['disks', index], `disks[${index}]: the snapshot ${disk.snapshotID ?? ''} ${cause}`, fix);
      const { State, VolumeSize = 0 } = found.find(({ SnapshotId }) => SnapshotId === disk.snapshotID) ?? {};
      if (State !== 'completed')
        refuse(`is not available in ${this.#api.region}`, 'correct snapshotID, or wait until it is complete');
      if (gibOf(disk) < VolumeSize) refuse(`needs ${VolumeSize}Gi`, 'enlarge the disk');
    });
    return warning;
  }
}
