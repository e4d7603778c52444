// A gang's new nodes stay closed until enough of them are ready, and are given back if the rest cannot be had.
import { isBookedName, isEnough, type Gang } from '../fleet/gangs.js';
import type { ManagedNode } from '../fleet/nodes.js';
import type { Gates } from '../lifecycle/gate.js';
import type { Deciding } from '../pass/index.js';
import type { NodeInfo } from '../scheduling/node-info.js';
import type { Abandonment } from '../step.js';
import { machinesOf, placedOf, type ServedGang } from './gangs.js';
import type { SchedulingView } from './view.js';

/** A failed launch takes a moment to give up its share of a limit, and another offering may then be tried. */
const patienceMs = 30_000;

/** What becomes of the booting nodes of gangs, once all pods have their places. */
export function reviewGangNodes(
  pass: Deciding<SchedulingView>,
  served: readonly ServedGang[],
  gates: Gates,
): { gates: Gates; givenBack: Abandonment[] } {
  const { fleet, clock, state, decisions } = pass;
  if (fleet.mode === 'forecast') return { gates, givenBack: [] };
  const waits = new Map(gates);
  const givenBack: Abandonment[] = [];
  const isIdle = (it: ManagedNode): boolean => waits.has(it) && state.nodeInfo(it.name)?.placed.length === 0;
  const giveBack = (managed: ManagedNode, message: string): void => {
    givenBack.push({ nodeClaim: managed.nodeClaim!.name, reason: 'GangUnmet', message });
    waits.delete(managed);
  };
  const inGangs = new Set(served.flatMap(({ gang }) => gang.members.map(({ name }) => name)));
  const hold = (managed: ManagedNode | undefined, { title }: Gang): void => {
    if (!managed || waits.get(managed)?.length !== 0) return;
    const isAwaited = state
      .nodeInfo(managed.name)
      ?.placed.some(({ role, name }) => role === 'workload' && !inGangs.has(name));
    if (!isAwaited) waits.set(managed, [`the other nodes of ${title}`]);
  };
  const isReady = ({ name, kind }: NodeInfo): boolean =>
    kind === 'open' || (kind === 'booting' && gates.get(fleet.node(name)!)?.length === 0);

  for (const { gang, refusal } of served) {
    const own = machinesOf(pass, gang);
    const idle = own.filter(isIdle);
    const lastTry = Math.max(...own.map(({ createdAt }) => createdAt));
    if (!refusal) {
      for (const managed of idle) giveBack(managed, `${gang.title} has its places elsewhere`);
      const placed = placedOf(pass, gang);
      if (
        !isEnough(
          gang,
          placed.filter((pod) => isReady(state.nodeInfoOf(pod)!)),
        )
      )
        for (const pod of placed) hold(fleet.node(state.nodeInfoOf(pod)!.name), gang);
    } else if (idle.length > 0 && clock.reached(lastTry + patienceMs)) {
      for (const managed of idle) giveBack(managed, refusal.message);
      decisions.backoffs.fail('gang', gang.title, lastTry, `its last were given back (${refusal.reason})`);
    } else for (const managed of idle) hold(managed, gang);
  }
  for (const managed of [...waits.keys()])
    if (
      managed.nodeClaim?.spec.pods?.some(isBookedName) &&
      fleet.plannedPodsOf(managed).length === 0 &&
      isIdle(managed)
    )
      giveBack(managed, 'the ProvisioningRequest that it was launched for has ended');
  return { gates: waits, givenBack };
}
