// The lint rule that keeps imports pointing down the tables in docs/architecture.md.
import path from 'node:path';

const sdk = 'operator/sdk/index.js';
const crds = 'crds/';
const machines = 'operator/cloud/planning/index.js';
const planner = ['operator/planner/index.js', 'operator/planner/types.js'];
const [input, preview, rollout] = ['input', 'preview', 'rollout'].map((it) => `operator/${it}/index.js`);
const load = 'gitops/load/';
const snapshot = 'operator/snapshot/';
const trace = 'operator/replay/trace/index.js';
/** The controllers' pure parts. */
const controllersDecisions = [
  'drain/drain-plan',
  'drain/hand-over/detach',
  'drain/hand-over/progress',
  'nodeclaim/launch-request',
  'planning/actions',
  'shared/node-changes',
].map((it) => `operator/controllers/${it}.js`);

/** For each folder, the path prefixes that it may import besides its own. A file belongs to the first that matches. */
const allowed = {
  'operator/library/': ['gitops/library.js', preview, input, ...planner, load, crds],
  'operator/provider/': ['operator/cli/execute.js', 'operator/cloud/', crds, sdk],
  'operator/cli/': [
    'operator/record/',
    'operator/replay/index.js',
    'operator/replay/types.js',
    trace,
    preview,
    rollout,
    input,
    'operator/report/',
    'operator/karpenter/index.js',
    'operator/sandbox/index.js',
    'operator/sandbox/programs/find.js',
    'operator/controllers/',
    'gitops/',
    'operator/cloud/',
    ...planner,
    snapshot,
    crds,
    'operator/sdk/',
  ],
  'operator/record/': [trace, load, snapshot, crds, sdk],
  'operator/replay/': [
    input,
    'operator/report/words.js',
    ...controllersDecisions,
    load,
    ...planner,
    snapshot,
    'operator/cloud/cloud.js',
    machines,
    crds,
  ],
  'operator/preview/': [input, 'operator/report/summary.js', load, ...planner, snapshot, machines, crds],
  'operator/rollout/': ['operator/report/', load, ...planner, snapshot, crds],
  'operator/input/': [
    'operator/report/words.js',
    load,
    'operator/cloud/cloud.js',
    'operator/cloud/provider.js',
    'operator/cloud/local/catalog.js',
    ...planner,
    snapshot,
    machines,
    crds,
  ],
  'operator/report/': ['operator/planner/types.js', 'operator/replay/types.js', crds],
  'operator/testing/': ['operator/sandbox/', 'operator/sdk/'],
  'operator/sandbox/': ['operator/cloud/', crds, sdk, 'operator/sdk/process.js'],
  'operator/controllers/': [...planner, snapshot, 'operator/cloud/cloud.js', machines, crds, sdk],
  [load]: [crds],
  'gitops/': [crds, sdk, 'operator/sdk/merge-patch.js', 'operator/sdk/process.js'],
  'operator/cloud/': [crds, sdk, ...['proxy', 'access', 'resource'].map((it) => `operator/sdk/${it}.js`)],
  'operator/planner/': [snapshot, machines, crds],
  'operator/snapshot/': [crds],
  'operator/karpenter/': [
    'operator/cloud/aws/user-data/kubelet-settings.js',
    'operator/cloud/aws/tags.js',
    crds,
  ],
  'crds/': ['operator/sdk/resource.js'],
  'operator/sdk/': [],
};

/** Folders that are layered inside too. Each part may import only those after it, and every file must be in a part. */
const parts = {
  'operator/planner/': [
    'index.js',
    'forecast/',
    'offer.js',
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
  'operator/controllers/': [
    'index.js',
    'release.js',
    'metrics.js',
    'policy.js',
    'observe/',
    'planning/',
    'nodepool/',
    'nodetemplate/',
    'nodeclaim/',
    'drain/',
    'shared/',
  ],
};

/** Why `file` may not import `target`, if it may not. Both are paths from the project's root, and end in `.js`. */
export function objection(file, target) {
  const folder = Object.keys(allowed).find((prefix) => file.startsWith(prefix));
  if (!folder) return `${file} is in no layer. Add its folder to scripts/layers.js.`;
  if (!target.startsWith(folder)) {
    const isAllowed = allowed[folder].some((prefix) => target.startsWith(prefix));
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
