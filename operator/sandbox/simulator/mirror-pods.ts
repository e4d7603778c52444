// The mirror of a machine's static pod, which its kubelet creates again whenever it is deleted.
import { formatAmounts } from '../../../crds/index.js';
import { type DeepReadonly, type Node, type Operator, Pod } from '../../sdk/index.js';
import { isReachable, type Machine, unlessOvertaken, type World } from './world.js';

const namespace = 'kube-system';
const mirrorAnnotation = 'kubernetes.io/config.mirror';

export const isMirror = (pod: DeepReadonly<Pod>): boolean =>
  pod.metadata.annotations?.[mirrorAnnotation] !== undefined;

export function mirrorStaticPods(operator: Operator, world: World): void {
  operator.controller({
    name: 'mirror',
    for: world.nodes,
    writes: [{ kind: Pod, namespace, verbs: ['create'] }],
    async reconcile(node, ctx) {
      const machine = ctx.get(world.machines, node.metadata.name);
      if (!isReachable(machine) || !machine.spec.staticPod) return;
      const mirror = mirrorFor(node, machine, new Date(ctx.clock.now()).toISOString());
      if (!ctx.get(world.pods, mirror.metadata.name, namespace))
        await unlessOvertaken(ctx.client.create(Pod, mirror));
    },
  });
}

function mirrorFor({ metadata: { name, uid = '' } }: DeepReadonly<Node>, machine: Machine, now: string): Pod {
  const hash = (machine.metadata.uid ?? '').replaceAll('-', '');
  const requests = formatAmounts(machine.spec.staticPod ?? {});
  return {
    metadata: {
      name: `static-${name}`,
      namespace,
      annotations: {
        [mirrorAnnotation]: hash,
        'kubernetes.io/config.hash': hash,
        'kubernetes.io/config.seen': now,
        'kubernetes.io/config.source': 'file',
      },
      ownerReferences: [{ apiVersion: 'v1', kind: 'Node', name, uid, controller: true }],
    },
    spec: {
      nodeName: name,
      tolerations: [{ operator: 'Exists', effect: 'NoExecute' }],
      containers: [{ name: 'app', image: 'static', resources: { requests } }],
    },
  };
}
