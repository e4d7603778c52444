// Finishes the restores whose process has died. It needs neither Git nor a GitSource.
import { labels, NodePool, NodeTemplate } from '../../crds/index.js';
import { ControllerRevision, type Operator } from '../../operator/sdk/index.js';
import { finishRestore } from './index.js';

export function addRestoreController(operator: Operator, namespace: string): void {
  operator.controller({
    name: 'restore',
    for: operator.cache(ControllerRevision, { namespace, labelSelector: labels.restore }),
    writes: [
      ...[NodeTemplate, NodePool].map((kind) => ({ kind, verbs: ['get', 'create', 'patch'] as const })),
      { kind: ControllerRevision, namespace, verbs: ['create', 'patch', 'delete'] },
    ],
    async reconcile({ metadata }, { client }) {
      await finishRestore(client, namespace, metadata.name);
    },
  });
}
