// What a pod asks of any node, each as a step that narrows a pool's options and can say why none is left.
import { describeAmount, labels } from '../../crds/index.js';
import {
  barringTaint,
  describeRequirement,
  describeTaint,
  labelOf,
  matches,
  matchesAny,
  type NodeTerms,
} from '../snapshot/selectors.js';
import type { Demand } from './fit/demand.js';
import { clashingPort, shortage } from './fit/feasible.js';
import type { Option } from './pack/market.js';
import { holds } from './pack/pin.js';
import type { PoolRefusal } from './types.js';

export type Cause = Omit<PoolRefusal, 'pool'>;
/** Narrows a pool's options, and says why if none is left. */
export type Sieve = (options: readonly Option[]) => readonly Option[] | Cause;

export const cause = (reason: string, message: string, fix: string): Cause => ({ reason, message, fix });

export const keep =
  (test: (option: Option) => boolean, why: (options: readonly Option[]) => Cause): Sieve =>
  (options) => {
    const kept = options.filter(test);
    return kept.length > 0 ? kept : why(options);
  };

/** The requirement that stops the term which got furthest. */
function unmetIn(terms: NodeTerms, options: readonly Option[]): string {
  let furthest = { met: -1, text: 'a node that no term describes' };
  for (const term of terms) {
    const met = term.findIndex(
      (_, index) => !options.some((option) => matches(term.slice(0, index + 1), option.labels)),
    );
    if (met > furthest.met) furthest = { met, text: describeRequirement(term[met]!) };
  }
  return furthest.text;
}

export function labelSieves({ class: { constraints }, volumes }: Demand): Sieve[] {
  const { tolerations, nodeTerms } = constraints;
  const reaches = (topology: readonly NodeTerms[], option: Option): boolean =>
    topology.every((terms) => matchesAny(terms, option.labels));
  return [
    keep(
      ({ taints }) => !barringTaint(taints, tolerations),
      ([first]) =>
        cause(
          'Taint',
          `the pod does not tolerate its taint ${describeTaint(barringTaint(first!.taints, tolerations)!)}`,
          'add the toleration, if the pod belongs there',
        ),
    ),
    keep(
      (option) => matchesAny(nodeTerms, option.labels),
      (options) =>
        cause(
          'NodeAffinity',
          `none of its nodes would meet ${unmetIn(nodeTerms, options)}`,
          "change the pod's selector, or the pool's labels or requirements",
        ),
    ),
    ...volumes.topology.map(({ claim, terms }) =>
      keep(
        (option) => reaches([terms], option),
        (options) => {
          const isLocal =
            terms.length > 0 &&
            terms.every((term) => term.some(({ key }) => key === labels.hostname || key.startsWith('(')));
          const need =
            terms.length > 0
              ? `needs a node with ${unmetIn(terms, options)}`
              : 'has no storage capacity anywhere';
          return cause(
            'VolumeTopology',
            `the claim ${claim} ${need}`,
            isLocal
              ? 'no new node can help, so make room on that one'
              : 'let the pool launch where the volume can be',
          );
        },
      ),
    ),
    ...volumes.choices.map(({ claim, candidates, provision }) =>
      keep(
        (option) =>
          (provision !== undefined && reaches(provision, option)) ||
          candidates.some(({ topology }) => reaches(topology, option)),
        () =>
          cause(
            'VolumeTopology',
            `no free volume for the claim ${claim} can be reached from a new node`,
            'create one, or make room on a node that has one',
          ),
      ),
    ),
    ...[...constraints.spreads, ...constraints.affinity].map(({ topologyKey }) =>
      keep(
        (option) => labelOf(option.labels, topologyKey) !== undefined,
        () =>
          cause(
            'MissingTopologyKey',
            `its nodes lack the label ${topologyKey}, which the pod uses as a topology key`,
            'add the label to the pool',
          ),
      ),
    ),
  ];
}

export function sizeSieves(demand: Demand): Sieve[] {
  const { requests } = demand.pod;
  return [
    ...Object.keys(requests)
      .sort()
      .map((name) =>
        keep(
          ({ room }) => shortage({ [name]: requests[name]! }, room) === undefined,
          (options) => {
            const most = options.reduce((largest, { room }) => Math.max(largest, room[name] ?? 0), 0);
            const has =
              most > 0
                ? `its largest suitable node leaves ${describeAmount(name, most)}`
                : 'none of its suitable nodes has any';
            const fix =
              name === 'ephemeral-storage'
                ? "enlarge the template's disk"
                : most > 0
                  ? 'allow larger types, or request less'
                  : "allow a type that has it, or declare it under the template's planning.resources";
            return cause(
              'Resources',
              `the pod needs ${describeAmount(name, requests[name]!)} of ${name}, and ${has}`,
              fix,
            );
          },
        ),
      ),
    keep(
      (option) => holds(option, demand),
      () =>
        cause(
          'AttachLimit',
          `the pod has more volumes of ${demand.volumes.attachments[0]?.driver ?? ''} than the attach limit of any node`,
          'allow types with a higher limit',
        ),
    ),
    keep(
      ({ daemons }) => clashingPort(demand.class, daemons) === undefined,
      ([first]) =>
        cause(
          'HostPort',
          `a DaemonSet takes the host port ${clashingPort(demand.class, first!.daemons)!} on every new node`,
          'change one of the two ports',
        ),
    ),
  ];
}
