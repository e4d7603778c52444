// The lint rule that keeps imports pointing down the table in docs/architecture.md.
import path from 'node:path';

const sdk = 'operator/sdk/index.js';
const top = 'operator/library/';
const crds = 'crds/';

/** For each folder, the path prefixes that it may import besides its own. */
const allowed = {
  [top]: ['operator/cli/input/', 'operator/cli/preview.js', 'operator/planner/', 'gitops/load/', crds],
  'operator/cli/': ['operator/', 'gitops/', crds],
  'operator/report/': ['operator/planner/types.js', crds],
  'operator/testing/': ['operator/sandbox/', 'operator/sdk/'],
  'operator/sandbox/': ['operator/cloud/', crds, sdk],
  'operator/controllers/': ['operator/planner/', 'operator/snapshot/', 'operator/cloud/cloud.js', crds, sdk],
  'gitops/': [crds, sdk],
  'operator/cloud/': [crds, sdk],
  'operator/planner/': ['operator/snapshot/', crds],
  'operator/snapshot/': [crds],
  'operator/karpenter/': [crds],
  'crds/': ['operator/sdk/resource.js'],
  'operator/sdk/': [],
};

export const layers = {
  meta: { type: 'problem', schema: [] },
  create(context) {
    const file = path.relative(context.cwd, context.filename).replaceAll(path.sep, '/');
    const folder = Object.keys(allowed).find((prefix) => file.startsWith(prefix));
    const check = ({ source }) => {
      if (typeof source?.value !== 'string' || !source.value.startsWith('.')) return;
      const target = path.posix.join(path.posix.dirname(file), source.value);
      const isUp = target.startsWith(top) && folder !== top;
      if (folder && !isUp && [folder, ...allowed[folder]].some((prefix) => target.startsWith(prefix))) return;
      context.report({ node: source, message: `${folder ?? file} may not import ${target}.` });
    };
    return {
      ImportDeclaration: check,
      ImportExpression: check,
      ExportNamedDeclaration: check,
      ExportAllDeclaration: check,
    };
  },
};
