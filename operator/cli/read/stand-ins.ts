// A template that was just imported may lack its profile, subnets or security groups. No cost depends on those.
import { NodeTemplate } from '../../../crds/index.js';
import { isFields, type Fields } from '../../../gitops/load/values.js';
import { awsStandInsFor } from '../../karpenter/index.js';
import type { PlanWarning } from '../../planner/types.js';

/** Gives a function that fills in what a template lacks of those, and adds a warning for it. */
export const withAwsStandIns =
  (warnings: PlanWarning[] = []) =>
  (object: Fields): Fields => {
    const { kind, metadata, spec } = object;
    if (kind !== NodeTemplate.kind || !isFields(metadata) || !isFields(spec) || !isFields(spec.aws))
      return object;
    const { aws } = spec;
    const missing = Object.entries(awsStandInsFor(aws)).filter(
      ([field]) => (aws[field] ?? undefined) === undefined,
    );
    if (missing.length === 0) return object;
    warnings.push({
      object: `NodeTemplate ${String(metadata.name)}`,
      reason: 'TemplateIncomplete',
      message: `It lacks ${missing.map(([field]) => `aws.${field}`).join(' and ')}, so it cannot be applied yet. The figures assume that it can launch in every zone.`,
    });
    return { ...object, spec: { ...spec, aws: { ...aws, ...Object.fromEntries(missing) } } };
  };
