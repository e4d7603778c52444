// Once faults stop, the cluster comes to be as the last commit and the workloads ask.
import { labels } from '../../../crds/index.js';
import { archOf } from '../catalog.js';
import { hasFinished, holds, noteOn, poolOf, runsToCompletion } from '../objects.js';
import { declared } from '../repository.js';

/** Whether the commit would launch such a machine. `spec` is its pool's. */
export function isCurrent(
  { pool, request, offering },
  commit,
  spec = declared(commit, 'NodePool', pool)?.spec,
) {
  if (!spec) return false;
  const template = declared(commit, 'NodeTemplate', spec.templateRef.name).spec;
  const facts = {
    [labels.zone]: offering.zone,
    [labels.capacityType]: offering.capacityType,
    [labels.arch]: archOf(offering),
  };
  return (
    request.template.disks[0].size === template.disks[0].size &&
    request.template.userData === template.userData &&
    request.labels.team === spec.labels.team &&
    spec.requirements.every(({ key, values }) => values.includes(facts[key]))
  );
}

const first = (items, complaint) => items.map(complaint).find(Boolean);

function machineComplaint({ store, scenario }, machine) {
  const { node: name, claim: claimName, pool, state } = machine;
  const [node, claim] = [store.get('Node', name), store.get('NodeClaim', claimName)];
  if (state !== 'running') return `${name} is ${state}`;
  if (claim?.status.nodeName !== name) return `${name} has no claim`;
  const isKeptOff = node?.spec.taints.some(({ key }) => key !== 'poolwright.dev/surplus');
  if (!node || isKeptOff || !holds(node, 'Ready')) return `${name} is not in service`;
  if (node.metadata.deletionTimestamp || claim.metadata.deletionTimestamp)
    return `${name} is deleted, and stays`;
  const restartedAt = Date.parse(noteOn(store.get('NodePool', pool), 'replaceBefore'));
  // Creation times are whole seconds.
  if (noteOn(node, 'replace') || Date.parse(node.metadata.creationTimestamp) + 1000 < restartedAt)
    return `${name} is not replaced, as someone asked`;
  return !isCurrent(machine, scenario.repository.head) && `${name} is outdated`;
}

function podComplaint(pod) {
  if (hasFinished(pod)) return undefined;
  if (runsToCompletion(pod)) return `${pod.metadata.name} has not finished`;
  return !holds(pod, 'Ready') && `${pod.metadata.name} is not Ready`;
}

function poolComplaint(pool) {
  const { conditions = [] } = pool.status;
  const isDone = holds(pool, 'Ready') && holds(pool, 'RolledOut');
  return !isDone && `${pool.metadata.name}: ${conditions.map(({ message }) => message).join('; ')}`;
}

/** What is still amiss, if anything. */
export function unsettled(simulation) {
  const { store, cloud, scenario } = simulation;
  const titles = (objects) =>
    objects
      .map(({ kind, metadata }) => `${kind}/${metadata.name}`)
      .sort()
      .join(', ');
  const live = titles(['ClusterPolicy', 'NodeTemplate', 'NodePool'].flatMap((kind) => store.list(kind)));
  return (
    first(cloud.live, (machine) => machineComplaint(simulation, machine)) ||
    (store.list('Node').filter(poolOf).length !== cloud.live.length && 'a Node has no machine') ||
    (store.list('NodeClaim').length !== cloud.live.length && 'a claim has no machine') ||
    first(store.list('Pod'), podComplaint) ||
    (live !== titles(scenario.repository.head.manifests) &&
      `Git differs from the cluster, which has ${live}`) ||
    first(store.list('NodePool'), poolComplaint) ||
    first(store.list('GitSource'), (source) => !holds(source, 'Ready') && 'the GitSource is not Ready')
  );
}
