// The lint rule that keeps imports pointing down the tables in docs/architecture.md.
import path from 'node:path';

const sdk = 'operator/sdk/index.js';
const top = 'operator/library/';
const crds = 'crds/';
const machines = 'operator/cloud/planning/index.js';
const planner = ['operator/planner/index.js', 'operator/planner/types.js'];

/** For each folder, the path prefixes that it may import besides its own. */
const allowed = {
  [top]: ['operator/cli/input/', 'operator/cli/preview.js', ...planner, 'gitops/load/', crds],
  'operator/cli/': ['operator/', 'gitops/', crds],
  'operator/report/': ['operator/planner/types.js', crds],
  'operator/preview/': [...planner, 'operator/snapshot/', machines, crds],
  'operator/input/': [...planner, 'operator/snapshot/', machines, crds],
  'operator/testing/': ['operator/sandbox/', 'operator/sdk/'],
  'operator/sandbox/': ['operator/cloud/', crds, sdk],
  'operator/controllers/': [...planner, 'operator/snapshot/', 'operator/cloud/cloud.js', machines, crds, sdk],
  'gitops/': [crds, sdk],
  'operator/cloud/': [crds, sdk],
  'operator/planner/': ['operator/snapshot/', machines, crds],
  'operator/snapshot/': [crds],
  'operator/karpenter/': [crds],
  'crds/': ['operator/sdk/resource.js'],
  'operator/sdk/': [],
};

/** Folders that are layered inside too. Each part may import only those after it, and every file must be in a part. */
const parts = {
  'operator/planner/': [
    'index.js',
    'forecast/',
    'plan.js',
    'status/',
    'disruption/',
    'provisioning/',
    'rollout/',
    'lifecycle/',
    'packing/',
    'options/',
    'scheduling/',
    'fleet/',
    'pass/',
    'step.js',
    'types.js',
  ],
};

/** Why `file` may not import `target`, if it may not. Both are paths from the project's root, and end in `.js`. */
export function objection(file, target) {
  const folder = Object.keys(allowed).find((prefix) => file.startsWith(prefix));
  if (!folder) return `${file} is in no layer. Add its folder to scripts/layers.js.`;
  if (!target.startsWith(folder)) {
    const isHidden =
      target.startsWith(top) || (target.startsWith('operator/planner/') && !planner.includes(target));
    const isAllowed = !isHidden && allowed[folder].some((prefix) => target.startsWith(prefix));
    return isAllowed ? undefined : `${folder} may not import ${target}.`;
  }
  if (!parts[folder]) return undefined;
  const [from, to] = [file, target].map((it) =>
    parts[folder].findIndex((part) => it.startsWith(folder + part)),
  );
  if (from < 0 || to < 0) return `${from < 0 ? file : target} is in no part of ${folder}. Move it into one.`;
  return to < from
    ? `${folder}${parts[folder][from]} may not import ${target}, which is above it.`
    : undefined;
}

export const layers = {
  meta: { type: 'problem', schema: [] },
  create(context) {
    const file = path
      .relative(context.cwd, context.filename)
      .replaceAll(path.sep, '/')
      .replace(/\.ts$/, '.js');
    const check = ({ source }) => {
      if (typeof source?.value !== 'string' || !source.value.startsWith('.')) return;
      const message = objection(file, path.posix.join(path.posix.dirname(file), source.value));
      if (message) context.report({ node: source, message });
    };
    return {
      ImportDeclaration: check,
      ImportExpression: check,
      ExportNamedDeclaration: check,
      ExportAllDeclaration: check,
    };
  },
};
