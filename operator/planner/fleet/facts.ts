// From the differences of a revision's nodes to facts about its next node, each at the widest scope that they support.
import { byKey, type Difference, type Fact, type Witness } from '../../../crds/index.js';
import { groupBy } from '../../snapshot/collections.js';
import { compareText } from '../../snapshot/metadata.js';
import { namesZone } from './differences.js';

/** One real node. */
export interface Sample extends Witness {
  /** By `idOf`. */
  readonly differences: ReadonlyMap<string, Difference>;
  /** It has been open for so long that what it lacks will not come. Only such a node speaks against a fact. */
  readonly isSettled: boolean;
}

type Scope = Pick<Fact, 'instanceTypes' | 'zones'>;
type Place = Pick<Witness, 'instanceType' | 'zone'>;

/** How many nodes must show it. A label or a taint on one node may well have been set by hand. */
const leastNodes: Readonly<Record<Difference['kind'], number>> = {
  Taint: 2,
  StaticPod: 1,
  Daemon: 1,
  MissingFeature: 1,
  Label: 2,
};
const kinds = Object.keys(leastNodes);
const mostWitnesses = 2;
const dayMs = 86_400_000;
/** Each is copied into every launch option. */
const mostFacts = 100;

export const idOf = ({ kind, key, value = '', effect = '' }: Difference): string =>
  `${kind} ${key} ${value} ${effect}`;

export const holdsFor = ({ instanceTypes, zones }: Scope, { instanceType, zone }: Place): boolean =>
  (instanceTypes?.includes(instanceType) ?? true) && (zones?.includes(zone) ?? true);

const newestFirst = (a: Witness, b: Witness): number => b.at - a.at || compareText(b.node, a.node);

/** Those that matter most come first. `samples` are newest first. */
export function factsOf(samples: readonly Sample[], remembered: readonly Fact[], now: number): Fact[] {
  const old = new Map(remembered.map((fact) => [idOf(fact), fact]));
  const shown = new Map<string, Difference>();
  for (const { differences } of samples)
    for (const [id, difference] of differences) if (!shown.has(id)) shown.set(id, difference);
  const zonalKeys = zonalKeysOf(samples);
  const live = new Set(samples.map(({ node }) => node));
  const facts = [...new Map([...old, ...shown])].sort(byKey).flatMap(([id, difference]): Fact[] => {
    const last = old.get(id);
    const showing = samples.filter(({ differences }) => differences.has(id));
    const against = samples.filter(({ differences, isSettled }) => isSettled && !differences.has(id));
    // Another revision's nodes have no say once this one's have spoken.
    if (last?.isCarried && showing.length === 0)
      return against.some((it) => holdsFor(last, it)) ? [] : [last];
    const gone = (last?.witnesses ?? []).filter(({ node }) => !live.has(node));
    if (showing.length === 0 && isOutlived(last!, against, now)) return [];
    const witnesses = [...(last ? showing : credible(difference, showing, against)), ...gone].sort(
      newestFirst,
    );
    const isZonal =
      difference.kind === 'Label' && (namesZone(difference.key) || zonalKeys.has(difference.key));
    const scope = witnesses.length > 0 && scopeOf(difference, witnesses, against, last, isZonal);
    if (!scope) return [];
    // Naming each newer node would rewrite the record at every launch.
    const isUnchanged =
      scope === last &&
      !last.isCarried &&
      last.witnesses.length === mostWitnesses &&
      witnesses[0]!.at < last.witnesses[0]!.at + dayMs / 2;
    const { kind, key, value, effect, requests, ports } = difference;
    return [
      {
        ...{ kind, key, value, effect, requests, ports },
        instanceTypes: scope.instanceTypes,
        zones: scope.zones,
        witnesses: isUnchanged
          ? last.witnesses
          : witnesses
              .slice(0, mostWitnesses)
              .map(({ node, instanceType, zone, at }) => ({ node, instanceType, zone, at })),
      },
    ];
  });
  const rank = ({ kind, zones }: Fact): number => 2 * kinds.indexOf(kind) - Number(zones !== undefined);
  return facts.sort((a, b) => rank(a) - rank(b)).slice(0, mostFacts);
}

/**
 * People taint a few nodes, or label them for a DaemonSet, long after they opened. So where other nodes lack it, a new
 * fact needs a node that came with it. A daemon is also believed on all nodes of a type, as those with GPUs.
 */
function credible(
  { kind }: Difference,
  showing: readonly Sample[],
  against: readonly Sample[],
): readonly Sample[] {
  if (against.length === 0 || (kind !== 'Taint' && kind !== 'Daemon')) return showing;
  const isOfWholeType = ({ instanceType }: Sample): boolean =>
    kind === 'Daemon' && !against.some((it) => it.instanceType === instanceType);
  return showing.filter((it) => !it.isSettled || isOfWholeType(it));
}

/**
 * For a fact that no running node shows. One that holds for some types or zones steers launches away from them, so no
 * node would ever say that its cause has gone. It lasts a day, and is not narrowed for nodes that came after it.
 */
function isOutlived(fact: Fact, against: readonly Sample[], now: number): boolean {
  const seenAt = fact.witnesses[0]?.at ?? 0;
  if (fact.kind === 'Label') return false;
  return fact.instanceTypes || fact.zones ? now > seenAt + dayMs : against.some(({ at }) => at > seenAt);
}

/** Nothing, if no type, zone or point in time tells the witnesses from the nodes that speak against it. */
function scopeOf(
  { kind }: Difference,
  witnesses: readonly Witness[],
  against: readonly Witness[],
  last: Scope | undefined,
  isZonal: boolean,
): Scope | undefined {
  // The nodes that narrowed it may have gone, so it widens only for a witness outside it.
  if (last && witnesses.every((it) => holdsFor(last, it)) && !against.some((it) => holdsFor(last, it)))
    return last;
  const least = isZonal ? 1 : leastNodes[kind];
  const along = (place: keyof Place, known: readonly string[] = []): string[] | undefined => {
    const isClear = (value: string): boolean => !against.some((it) => it[place] === value);
    const groups = [...groupBy(witnesses, (it) => it[place])];
    const enough = groups.flatMap(([value, alike]) => (alike.length >= least ? value : []));
    const values = [...new Set([...enough, ...known.filter(isClear)])].sort();
    return values.length > 0 && groups.every(([value]) => isClear(value)) ? values : undefined;
  };
  const zones = along('zone', last?.zones);
  if (isZonal) return zones && { zones };
  if (against.length === 0) return witnesses.length >= least ? {} : undefined;
  const instanceTypes = along('instanceType', last?.instanceTypes);
  if (instanceTypes) return { instanceTypes };
  if (zones) return { zones };
  // It began at some time, as when a boot script fetches a new version. A label is a promise to pods, and needs all nodes.
  const since = witnesses.filter(({ at }) => against.every((it) => it.at < at));
  return kind !== 'Label' && since.length >= least ? {} : undefined;
}

/** The labels that every node has, and whose value changes with the zone and with nothing else. */
function zonalKeysOf(samples: readonly Sample[]): Set<string> {
  const settled = samples.filter(({ isSettled }) => isSettled);
  const labelled = settled.flatMap((sample) =>
    [...sample.differences.values()].flatMap(({ kind, key, value }) =>
      kind === 'Label' ? { sample, key, value } : [],
    ),
  );
  const zonal = [...groupBy(labelled, ({ key }) => key)].filter(([, all]) => {
    if (all.length < settled.length || all.every(({ value }) => value === all[0]!.value)) return false;
    const follows = (place: keyof Place): boolean =>
      [...groupBy(all, ({ sample }) => sample[place]).values()].every((alike) =>
        alike.every(({ value }) => value === alike[0]!.value),
      );
    return follows('zone') && !follows('instanceType');
  });
  return new Set(zonal.map(([key]) => key));
}
