import { hasAccelerators } from '../../../crds/index.js';
import type { PodInfo } from '../scheduling/pod-info.js';
import { hasDevicesFor } from '../scheduling/filters/dynamic-resources.js';
import type { SchedulingState } from '../scheduling/index.js';
import { groupBy, memo } from '../../snapshot/collections.js';
import { groupOptions, type OptionGroup } from './option-groups.js';
import { totalSize } from './pod-queue.js';
import type { Bin, Item } from './bin.js';
import {
  noColocationRules,
  colocationRulesOf,
  type ColocationRules,
  type ColocationPolicy,
} from './colocation.js';
import { Dimensions } from './dimensions.js';
import type { Limits } from './limits.js';
import type { LaunchOptions } from '../options/index.js';
import type { DaemonLoad } from '../scheduling/launch-option.js';
import { mergeTail } from './merge.js';
import type { OptionSet } from '../options/option-set.js';
import { Packer } from './packer.js';
import { packOnce } from './recent.js';
import { refine } from './lp/index.js';
import { PackingContext, type Goal } from './context.js';

export interface PackingSettings extends ColocationPolicy {
  readonly launchOptions: LaunchOptions;
  /** What may be launched, in the order in which to try it: a pod goes on the first tier that can take it. */
  readonly tiers: readonly OptionSet[];
  /** Each bin is subtracted from these. */
  readonly limits: Limits;
  readonly goal: Goal;
  readonly slack: number;
  /** Scales the search. */
  readonly effort: number;
  readonly ignoresCommitments?: boolean;
}

/** Pods whose cheapest nodes differ in price by less than this factor are packed together. */
const samePriceLevel = 1.15;

/** Proposes new nodes for the pods, each within its allowed options. Leaves out the pods that none can take. */
export function pack(
  state: SchedulingState,
  allowed: ReadonlyMap<PodInfo, OptionSet>,
  settings: PackingSettings,
): Bin[] {
  const { launchOptions } = settings;
  const dimensions = new Dimensions(allowed.keys());
  const loads = launchOptions.cached('daemon loads', () => [
    ...new Set(launchOptions.all.map((option) => option.daemons)),
  ]);
  const classOf = (pod: DaemonLoad['pods'][number]): PodInfo['class'] => state.podInfos.of(pod).class;
  const classes = new Set(loads.flatMap((load) => load.pods.map(classOf)));
  for (const podInfo of allowed.keys()) classes.add(podInfo.class);
  const colocations = colocationRulesOf(state, classes, dimensions, settings);
  const daemons = new Map<DaemonLoad, ColocationRules[]>(
    loads.map((load) => [
      load,
      load.pods.map((pod) => colocations.get(classOf(pod))!).filter((c) => c !== noColocationRules),
    ]),
  );

  const sizes = new Map<string, Float64Array>();
  const items = [...allowed].map(([podInfo, set]): Item => {
    const size = memo(sizes, podInfo.volumes.shared.length > 0 ? podInfo.pod.name : podInfo.size, () =>
      dimensions.sizeOf(podInfo),
    );
    return {
      podInfo,
      size,
      allowed: withDevices(launchOptions, set, podInfo),
      colocation: colocations.get(podInfo.class)!,
      podGroup: undefined,
    };
  });
  const packAll = (): Bin[] => packTiers(items, dimensions, daemons, settings);
  const isPlain = [...colocations.values()].every((rules) => rules === noColocationRules);
  return isPlain ? packOnce(items, dimensions, settings, packAll) : packAll();
}

function packTiers(
  all: readonly Item[],
  dimensions: Dimensions,
  daemons: ReadonlyMap<DaemonLoad, readonly ColocationRules[]>,
  settings: PackingSettings,
): Bin[] {
  const { launchOptions, limits } = settings;
  const bins: Bin[] = [];
  const started = new Set<ColocationRules['countedBy'][number]>();
  const packOnto = (tier: OptionSet, items: readonly Item[]): void => {
    const groups = groupOptions(
      launchOptions,
      tier,
      items.map((item) => item.allowed),
      dimensions,
      limits.resources,
    );
    if (groups.length === 0) return;
    const contextFor = (goal: Goal): PackingContext =>
      new PackingContext(
        groups,
        limits,
        goal,
        settings.slack,
        ({ option }) => daemons.get(option.daemons)!,
        started,
      );
    const opened: Bin[] = [];
    for (const phase of phasesOf(items, groups)) {
      const packer = new Packer(
        contextFor(phase.together ? 'fewest' : settings.goal),
        phase.items,
        settings.effort,
      );
      for (const bin of [...bins, ...opened]) packer.topUp(bin);
      for (const bin of packer.pack()) opened.push(bin);
    }
    const context = contextFor(settings.goal);
    for (const bin of refine(context, mergeTail(context, opened), settings.effort)) bins.push(bin);
  };
  const waiting = (): readonly Item[] => {
    const packed = new Set(bins.flatMap((bin) => bin.items));
    return packed.size > 0 ? all.filter((item) => !packed.has(item)) : all;
  };
  for (const tier of settings.tiers) {
    const fillsCommitments = !settings.ignoresCommitments && limits.unusedCommitments > 0;
    for (const { set, forDevices } of fillsCommitments ? committedOf(launchOptions, tier) : [])
      limits.withinCommitments(() =>
        packOnto(
          set,
          waiting().filter(({ podInfo }) => !forDevices || asksForDevices(podInfo)),
        ),
      );
    packOnto(tier, waiting());
  }
  return bins;
}

/**
 * The parts of the tier that commitments can cover, which are filled first. Types with accelerators are only for pods that
 * ask for devices. There are none if every offering draws on the same commitments, as the cheapest then fills them too.
 */
function committedOf(
  launchOptions: LaunchOptions,
  tier: OptionSet,
): { set: OptionSet; forDevices: boolean }[] {
  return launchOptions.cached(`committed ${tier.id}`, () => {
    const options = launchOptions.list(tier);
    if (new Set(options.map(({ commitments }) => commitments.join())).size < 2) return [];
    return [true, false].map((forDevices) => ({
      forDevices,
      set: launchOptions.setOf(
        options.filter((it) => it.commitments.length > 0 && hasAccelerators(it.labels) === forDevices),
      ),
    }));
  });
}

const everyNodeHas = new Set(['cpu', 'memory', 'pods', 'ephemeral-storage']);

const asksForDevices = ({ pod, devices }: PodInfo): boolean =>
  devices !== undefined ||
  Object.entries(pod.requests).some(([name, amount]) => amount > 0 && name.includes('/'));

function withDevices(launchOptions: LaunchOptions, set: OptionSet, podInfo: PodInfo): OptionSet {
  const { pod, devices } = podInfo;
  let narrowed = set;
  if (devices) {
    const key = `with devices ${devices.claims.map(({ demand }) => demand.id).join()}`;
    narrowed = launchOptions.both(
      set,
      launchOptions.where(key, (option) => hasDevicesFor(option, podInfo)),
    );
  }
  for (const name in pod.requests) {
    if (everyNodeHas.has(name) || pod.requests[name] === 0) continue;
    narrowed = launchOptions.both(
      narrowed,
      launchOptions.where(`with ${name}`, ({ room }) => (room[name] ?? 0) > 0),
    );
  }
  return narrowed;
}

/**
 * First the pods that must share a node, then the rest from those whose nodes are dearest to those whose nodes are cheapest. A later
 * pod may use an earlier node's spare room, but never makes a dear node larger.
 */
function phasesOf(
  items: readonly Item[],
  groups: readonly OptionGroup[],
): { items: Item[]; together: boolean }[] {
  const colocations = new Set(items.map((item) => item.colocation));
  const sought = new Set([...colocations].flatMap(({ needs }) => needs.flatMap(({ counters }) => counters)));
  const isTied = ({ colocation }: Item): boolean =>
    colocation.needs.length > 0 || colocation.countedBy.some((counter) => sought.has(counter));
  const [cpu = 0, memory = 0] = totalSize(items);
  const rates = groups.map(({ binTypes }) =>
    Math.min(
      ...binTypes.map(
        ({ option, room }) => option.price * Math.max(1e-9, cpu / (room[0]! + 1), memory / (room[1]! + 1)),
      ),
    ),
  );
  const levels = [...new Set(items.map((item) => item.allowed))]
    .map((set) => ({
      set,
      rate: Math.min(...rates.filter((_, index) => set.has(groups[index]!.sample.index))),
    }))
    .filter(({ rate }) => rate < Infinity)
    .sort((a, b) => b.rate - a.rate);
  const phaseOf = new Map<OptionSet, number>();
  let top = Infinity;
  for (const { set, rate } of levels) phaseOf.set(set, (top = rate * samePriceLevel < top ? rate : top));
  return [
    ...groupBy(
      items.filter((item) => phaseOf.has(item.allowed)),
      (item) => (isTied(item) ? Number.MAX_VALUE : phaseOf.get(item.allowed)!),
    ),
  ]
    .sort(([a], [b]) => b - a)
    .map(([level, managedNodes]) => ({ items: managedNodes, together: level === Number.MAX_VALUE }));
}
