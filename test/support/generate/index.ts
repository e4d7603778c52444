/** Small clusters, from a seed, that mix every hard constraint and that a real API server accepts. */
import type { Pod } from '../../../crds/kubernetes.js';
import { ephemeralClaims } from '../checker/claims.js';
import type { Scenario } from '../checker/index.js';
import { allowedMachines, type Machine } from '../checker/machines.js';
import { nodeObjections } from '../checker/node-rules.js';
import { bind, objections } from '../checker/scheduler.js';
import { nameOf, World } from '../checker/world.js';
import { Dice } from './dice.js';
import { fixtures, object } from './fixtures.js';
import { addNode, generateCatalog, generateDaemonSet, generatePool, plain } from './fleet.js';
import { generatePodSpec, type Mix } from './pod-spec.js';
import { addStorage, deletedAt, generateVolume } from './storage.js';

/** With `outdated`, some of our nodes carry an earlier template hash, so that their pods have to move. */
export function generate(seed: number, { outdated = false } = {}): Scenario {
  const dice = new Dice(seed);
  const catalog = generateCatalog(dice);
  const world = new World(fixtures);
  dice.times(1, 3, (index) => world.put(...generatePool(dice, `pool${index}`)));
  dice.times(0, 2, (index) => world.put(generateDaemonSet(dice, index)));
  dice.times(outdated ? 2 : 0, 4, (index) => addNode(dice, world, catalog, `node${index}`, outdated));

  // Each cluster leans on a few kinds of constraint: with all of them everywhere, hardly a pod could run.
  const often = () => dice.pick([0.05, 0.15, 0.6]);
  const mix: Mix = {
    size: often(),
    nodes: often(),
    ports: often(),
    spread: dice.pick([0.1, 0.4, 0.8]),
    affinity: often(),
    volumes: often(),
  };
  if (mix.volumes > 0.1) addStorage(dice, world);
  const apps = dice.times(2, 5, (index) => `app${index}`);
  const machines = allowedMachines(world, catalog);
  const pods = apps.flatMap((app) =>
    generateWorkload(
      dice,
      world,
      mix,
      app,
      likelySpec(dice, machines, () => generatePodSpec(dice, mix, app, apps)),
    ),
  );
  const started = outdated ? 0.8 : dice.pick([0.1, 0.3, 0.5]);
  for (const pod of dice.shuffled(pods)) {
    if (!(dice.chance(started) && start(dice, world, pod, outdated)))
      leaveWaiting(dice, world, pod, outdated);
  }
  return { objects: plain(world.objects()), catalog, now: Date.parse('2026-06-01T00:00:00Z') };
}

/** Most specs get further draws if no machine suits them, as such a pod never meets the subtler rules. */
function likelySpec(dice: Dice, machines: Machine[], draw: () => Pod['spec']): Pod['spec'] {
  for (let draws = dice.chance(0.85) ? 5 : 1; ; draws--) {
    const spec = plain(draw());
    const suits = ({ node }: Machine) => [...nodeObjections(new World(), { spec }, node)].length === 0;
    if (draws === 1 || machines.some(suits)) return spec;
  }
}

function generateWorkload(dice: Dice, world: World, mix: Mix, app: string, spec: Pod['spec']): Pod[] {
  const namespace = dice.pick(['shop', 'shop', 'shop', 'lab']);
  const tier = dice.pick(['front', 'back', undefined]);
  const volumes = dice.chance(mix.volumes)
    ? dice.times(1, 2, (index) => generateVolume(dice, world, namespace, `${app}-claim${index}`))
    : [];
  return dice.times(1, 5, (replica) => {
    const name = `${app}-${replica}`;
    const metadata = {
      name,
      namespace,
      uid: name,
      creationTimestamp: '2026-05-31T23:59:50Z',
      labels: { app, tier, version: dice.pick(['new', 'new', 'old']) },
      ownerReferences: [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: app, uid: app, controller: true }],
    };
    const own = volumes.map((volume, index) => ({ name: `data${index}`, ...volume(replica) }));
    return plain(
      object('v1', 'Pod', metadata, { spec: { ...spec, volumes: own }, status: { phase: 'Pending' } }),
    );
  });
}

/** Starts the pod on some node that takes it. It may since have begun to end, ended or been resized. */
function start(dice: Dice, world: World, pod: Pod, mayMove: boolean): boolean {
  const node = dice.shuffled(world.all('Node')).find((each) => objections(world, pod, each).length === 0);
  if (!node) return false;
  bind(world, pod, node);
  const started = structuredClone(world.get('Pod', nameOf(pod)));
  if (dice.chance(0.15)) started.metadata.deletionTimestamp = deletedAt;
  else if (dice.chance(0.1)) started.status = { phase: dice.pick(['Succeeded', 'Failed']) };
  else if (!pod.spec.resources && dice.chance(0.2)) {
    const requests = { cpu: dice.pick(['50m', '1200m']) };
    const allocatedResources = { cpu: dice.pick([requests.cpu, '700m']) };
    started.status.containerStatuses = [
      {
        name: 'main',
        image: 'app',
        imageID: '',
        ready: true,
        restartCount: 0,
        resources: { requests },
        allocatedResources,
      },
    ];
    // No one can tell which size the successor of such a pod will have.
    if (!mayMove && dice.chance(0.4))
      started.status.conditions.push({ type: 'PodResizePending', status: 'True', reason: 'Infeasible' });
  }
  world.put(started);
  return true;
}

function leaveWaiting(dice: Dice, world: World, pod: Pod, mayMove: boolean): void {
  const nodes = world.all('Node');
  // A pending pod may be fitted on a node and move with it. A step shows only its last place, so no rule
  // may rest on the first.
  const restsOnOthers = pod.spec.topologySpreadConstraints ?? pod.spec.affinity.podAffinity;
  if (dice.chance(0.04) || (mayMove && restsOnOthers))
    pod.spec.schedulingGates = [{ name: 'example.com/quota' }];
  else if (pod.spec.priority && nodes.length > 0 && dice.chance(0.25))
    pod.status.nominatedNodeName = dice.pick(nodes).metadata.name;
  world.put(pod);
  // The controller may not have made the claim yet, or its name may be taken.
  for (const claim of ephemeralClaims(pod).filter(() => dice.chance(0.7))) {
    if (dice.chance(0.08)) delete claim.metadata.ownerReferences;
    world.put(claim);
  }
}
