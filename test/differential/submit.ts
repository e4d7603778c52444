import { PersistentVolume, PersistentVolumeClaim, Pod } from '../../operator/sdk/index.js';
import {
  bindCompleted,
  claimsOf,
  ephemeralClaims,
  provision,
  selectedNode,
} from '../support/checker/claims.js';
import { nameOf, World } from '../support/checker/world.js';
import { eventually } from '../support/control-plane.js';
import { fixtures, object } from '../support/generate/fixtures.js';
import type { Stage } from './stage.js';

export interface Verdict {
  readonly node?: string;
  readonly refusal?: string;
}

function verdictOf({ spec, status }: Pod): Verdict | undefined {
  if (spec.nodeName) return { node: spec.nodeName };
  const condition = status.conditions?.find(
    (c) => c.type === 'PodScheduled' && c.reason !== 'SchedulingGated',
  );
  return condition && { refusal: condition.message };
}

/**
 * Puts a pod before the scheduler, once. Resolves when the scheduler has decided, so that the next pod is judged
 * with this one in place; `verdict` may follow a second later, as the scheduler polls for volumes.
 *
 * The scheduler tries a nominated node first, through all its filters, and no constraint changes its meaning.
 * So the pod lands on `nominee` exactly when it is allowed there.
 */
export async function submit(
  stage: Stage,
  pod: Pod,
  nominee?: string,
): Promise<{ verdict: Promise<Verdict> }> {
  const held = nominee !== undefined || ephemeralClaims(pod).length > 0;
  const schedulingGates = held ? [{ name: 'example.com/turn' }] : undefined;
  const stored = await stage.create({ ...pod, spec: { ...pod.spec, schedulingGates } });
  await giveEphemeralClaims(stage, stored);
  if (nominee) await stage.client.patchStatus(Pod, stored, { nominatedNodeName: nominee });
  if (held) await stage.client.patch(Pod, stored, { spec: { schedulingGates: null } });

  const waiting = claimsOf(stage.live, stored).filter((claim) => claim && !claim.spec.volumeName);
  if (waiting.length === 0) await stage.until(stored, verdictOf);
  else await awaitQueue(stage);
  if (verdictOf(stage.latest(stored))?.refusal) {
    const refusal = verdictOf(stage.latest(stored));
    await stage.remove(stored);
    return { verdict: Promise.resolve(refusal) };
  }
  await Promise.all(waiting.map((claim) => bindClaim(stage, claim)));
  return { verdict: stage.until(stored, verdictOf).catch((error) => ({ refusal: error.message })) };
}

/** The job of the ephemeral-volume controller. A claim with no owner is someone else's. */
export async function giveEphemeralClaims(stage: Stage, pod: Pod): Promise<void> {
  for (const claim of ephemeralClaims(pod)) {
    const known = stage.live.get(claim.kind, nameOf(claim));
    const { ownerReferences } = claim.metadata;
    if (!known) await stage.create(claim);
    else if (known.metadata.ownerReferences)
      stage.live.put(
        await stage.client.patch(PersistentVolumeClaim, known, { metadata: { ownerReferences } }),
      );
  }
}

/** The scheduler takes pods in turn: once it has refused a hopeless one, it has judged all before it. */
async function awaitQueue(stage: Stage): Promise<void> {
  const spec = { containers: [{ name: 'main', image: 'app' }], nodeSelector: { nowhere: 'true' } };
  const last = await stage.create(object('v1', 'Pod', { name: 'last', namespace: 'agents' }, { spec }));
  await stage.until(last, verdictOf);
  await stage.remove(last);
}

/** The jobs of the volume controller and the provisioner: to follow the scheduler's choice of a volume or a node. */
async function bindClaim(stage: Stage, claim: PersistentVolumeClaim): Promise<void> {
  const { client, live } = stage;
  const { name, namespace, uid } = claim.metadata;
  const volume = await eventually(
    async () => {
      const node = (await client.get(PersistentVolumeClaim, name, namespace)).metadata.annotations?.[
        selectedNode
      ];
      if (!node)
        return (await client.list(PersistentVolume)).find(({ spec }) => spec.claimRef?.uid === uid) ?? false;
      const made = provision(new World(fixtures), claim, live.get('Node', node));
      return stage.create({ ...made, spec: { ...made.spec, claimRef: { name, namespace, uid } } });
    },
    { interval: 5 },
  );
  live.put(
    await client.patch(PersistentVolumeClaim, claim, {
      metadata: { annotations: { [bindCompleted]: 'yes' } },
      spec: { volumeName: volume.metadata.name },
    }),
  );
}
