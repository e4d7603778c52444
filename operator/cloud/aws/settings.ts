import type { TemplateSpec } from '../../../crds/index.js';
import { type FieldPath, TemplateRejected } from '../cloud.js';

export type AwsSettings = NonNullable<TemplateSpec['aws']>;

export function reject(path: FieldPath, problem: string, fix: string): never {
  throw new TemplateRejected(problem, { path, fix });
}

export function settingsOf({ aws }: TemplateSpec): AwsSettings {
  return aws ?? reject(['aws'], 'aws is missing', 'add it, with a role, subnets and securityGroups');
}

/** Whether its images are those that AWS publishes for its family. */
export const isRelease = ({ image }: TemplateSpec): boolean => !image.ids && !image.selector;
