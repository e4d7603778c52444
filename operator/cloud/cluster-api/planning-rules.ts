import { amountOf, type TemplateSpec } from '../../../crds/index.js';
import type { PlanningRules } from '../planning/rules.js';

export const selects = (
  { clusterApi }: TemplateSpec,
  labels: Readonly<Record<string, string>> = {},
): boolean =>
  Object.entries(clusterApi?.machineDeployments.matchLabels ?? {}).every(
    ([key, value]) => labels[key] === value,
  );

export const clusterApiPlanningRules: PlanningRules = {
  zoneSelector: ({ clusterApi }) =>
    clusterApi && Object.entries(clusterApi.machineDeployments.matchLabels).sort(),
  objection: ({ clusterApi }, template) =>
    clusterApi && !selects(template, clusterApi.labels)
      ? 'clusterApi.machineDeployments does not select it'
      : undefined,
  hidesRegion: ({ clusterApi }) => clusterApi !== undefined,
  ephemeralStorage({ clusterApi, capacity: { 'ephemeral-storage': size } }) {
    return clusterApi && size !== undefined ? amountOf('ephemeral-storage', size) : undefined;
  },
};
