// Where the real Flux and Argo CD are. The project neither builds nor fetches them.
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';

export const tools = {
  flux: {
    variable: 'POOLWRIGHT_FLUX_DIR',
    holds: ['source-controller', 'kustomize-controller', 'helm-controller', 'crds'],
    needs: [],
  },
  argocd: {
    variable: 'POOLWRIGHT_ARGOCD_DIR',
    holds: ['argocd', 'git-verify-wrapper.sh', 'crds'],
    needs: ['redis-server', 'kustomize'],
  },
} as const;

/** The tool's folder. Throws an error that says what it lacks. */
export function folderOf(tool: keyof typeof tools) {
  const { variable, holds } = tools[tool];
  const folder = process.env[variable];
  const next = `Set it to a folder that holds ${holds.join(', ')}; see "Flux and Argo CD" in CONTRIBUTING.md.`;
  if (!folder) throw new Error(`${variable} is not set. ${next}`);
  const missing = holds.filter((name) => !existsSync(join(folder, name)));
  if (missing.length > 0)
    throw new Error(`${variable} is ${folder}, which lacks ${missing.join(', ')}. ${next}`);
  return resolve(folder);
}
