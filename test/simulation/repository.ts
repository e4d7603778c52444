// What Git holds: the pools, their templates, and every commit so far.
import { labels } from '../../crds/index.js';
import { only, policy, pool, template } from '../support/objects/index.js';

/** A pool takes its template from `templates`, by the pool's role, or else `default`. */
const roles = {
  /** Has no limits and every zone, so that every pod can run. */
  spare: () => ({}),
  /** Is tried before `spare`. */
  limited: ({ limits, minNodes, zones, capacity }) => ({
    weight: 10,
    limits,
    minNodes,
    zones,
    ...(capacity && { capacity }),
  }),
  /** Weighs as much as `spare`, and undercuts it. */
  cheap: () => ({ capacityTypes: ['spot'] }),
  /** Is tried first. */
  heavy: () => ({ weight: 20 }),
};

export class Repository {
  /** Each as `{ id, at, manifests }`, oldest first. */
  commits = [];
  /** Gets each new commit. */
  onCommit = () => {};

  constructor(
    private simulation,
    terms,
  ) {
    this.state = {
      /** The name of the pool in each role, if there is one. */
      pools: { spare: 'spare', limited: 'limited' },
      /** The fault of each template, if it has one. */
      templates: { default: '' },
      ...{ disk: 20, team: 'a', tag: 'a', zones: undefined, architectures: ['amd64'] },
      ...terms,
    };
    this.#record();
  }

  get head() {
    return this.commits.at(-1);
  }

  /** With the one that was the head at that time. */
  commitsSince(time) {
    return this.commits.filter((_, index) => !(this.commits[index + 1]?.at < time));
  }

  /** `pools` and `templates` are merged, and null removes an entry of theirs. */
  commit(change) {
    const { simulation, state } = this;
    simulation.tell(`commit ${JSON.stringify(change)}`);
    simulation.count('commits');
    const merged = (key) =>
      Object.fromEntries(Object.entries({ ...state[key], ...change[key] }).filter(([, it]) => it !== null));
    this.state = { ...state, ...change, pools: merged('pools'), templates: merged('templates') };
    this.#record();
    this.onCommit(this.head);
  }

  #record() {
    const { pools, templates, disk, tag } = this.state;
    const manifests = [
      ...(this.state.policy ? [policy(this.state.policy)] : []),
      ...Object.entries(templates).map(([name, fault]) =>
        template(name, {
          disks: [{ size: `${disk}Gi` }],
          userData: fault && `fault: ${fault}`,
          tags: { tag },
        }),
      ),
      ...Object.entries(pools).map(([role, name]) => pool(name, this.poolSpec(role))),
    ];
    const id = String(this.commits.length + 1).padEnd(40, 'f');
    this.commits.push({ id, at: this.simulation.timeline.now, manifests });
  }

  poolSpec(role) {
    const { state } = this;
    const { team, soak, canary, maxSurge, budget, architectures, templates } = state;
    const { zones, capacityTypes = state.capacityTypes, ...own } = roles[role](state);
    return {
      templateRef: { name: role in templates ? role : 'default' },
      labels: { team },
      startup: { timeout: '2m' },
      consolidation: { after: '30s' },
      rollout: { settle: '5s', soak, canary, maxSurge, progressDeadline: '15m' },
      disruption: { budgets: [{ nodes: budget }], unhealthyAfter: '1m' },
      requirements: [
        only(labels.capacityType, ...capacityTypes),
        only(labels.arch, ...architectures),
        ...(zones ? [only(labels.zone, ...zones)] : []),
      ],
      ...own,
    };
  }
}

export const declared = ({ manifests }, kind, name) =>
  manifests.find((it) => it.kind === kind && it.metadata.name === name);
