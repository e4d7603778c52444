// The changes that people commit.
import { harmsPods } from './cloud.js';
import { declared } from './repository.js';

const zones = ['local-a', 'local-b', 'local-c'];
const limitsOfKind = { nodes: [2, 3, 4], cpu: [6, 8, 10], hourlyCost: ['0.15', '0.25', '0.4'] };

export const someLimits = (dice, kind) => ({ [kind]: dice.pick(limitsOfKind[kind]) });

/** Its limit holds until the last commit. */
export const somePolicy = (dice) => ({
  policy: {
    limits: { hourlyCost: dice.pick(['0.3', '0.5', '0.8']) },
    prices: dice.pick([[], [{ adjust: '-25%' }]]),
    commitments: dice.pick([[], [{ name: 'compute', hourly: 0.12, discount: '30%' }]]),
  },
  capacity: dice.pick([undefined, { onDemandBase: 1, maxPerOffering: '50%' }]),
});

export class Commits {
  #renames = 0;

  /** `templateFaults` are those that a bad template of this run can have. */
  constructor(
    private simulation,
    private repository,
    private templateFaults,
  ) {
    this.dice = simulation.dice;
  }

  roll() {
    // Nobody mends a fault that only arm64 shows, as they may not know of it.
    const isLatent = this.repository.state.templates.default === 'ArmFails';
    this.repository.commit({
      disk: this.dice.pick([20, 30, 40]),
      templates: isLatent ? {} : { default: '' },
    });
  }

  badTemplate() {
    this.repository.commit({ templates: { default: this.dice.pick(this.templateFaults) } });
  }

  relabel() {
    this.repository.commit({ team: this.dice.pick(['a', 'b']), disk: this.dice.pick([20, 30]) });
  }

  retag() {
    this.repository.commit({ tag: this.dice.pick(['a', 'b', 'c']) });
  }

  rezone() {
    this.repository.commit({ zones: this.dice.some(1, 3, zones) });
  }

  togglePool(role) {
    const { repository } = this;
    if (repository.state.pools[role])
      repository.commit({ pools: { [role]: null }, templates: { [role]: null } });
    else repository.commit({ pools: { [role]: role }, templates: this.#ownTemplate(role) });
  }

  /** Often with a change of template in the same commit. */
  renamePool() {
    const { pools: named } = this.repository.state;
    const inUse = this.simulation.cloud.live.map(({ pool }) => pool);
    const role = this.dice.pick(Object.keys(named).filter((it) => inUse.includes(named[it])));
    if (!role) return;
    this.simulation.count('renames');
    const pools = { [role]: `${role}${++this.#renames}` };
    this.repository.commit({ pools, templates: this.#ownTemplate(role) });
  }

  toggleArm64() {
    const isAllowed = this.repository.state.architectures.includes('arm64');
    const architectures = isAllowed ? ['amd64'] : this.dice.pick([['amd64', 'arm64'], ['arm64']]);
    this.simulation.count('changes of architecture');
    this.repository.commit({ architectures });
  }

  changeLimits() {
    const [kind] = Object.keys(this.repository.state.limits);
    this.repository.commit({ limits: someLimits(this.dice, kind) });
  }

  changeBudget() {
    this.repository.commit({ budget: this.dice.pick([0, 1, 1, 2, '50%', '100%']) });
  }

  /** Removes one pool or all of them, and soon reverts that. */
  slip() {
    const { repository, dice } = this;
    const all = Object.entries(repository.state.pools);
    const lost = dice.chance(0.5) ? all : dice.some(1, 1, all);
    this.simulation.count('deletions reverted');
    repository.commit({ pools: Object.fromEntries(lost.map(([role]) => [role, null])) });
    this.simulation.timeline.after(dice.between(5000, 60_000), () => {
      const isMissing = ([role, name]) =>
        !repository.state.pools[role] && !declared(repository.head, 'NodePool', name);
      repository.commit({ pools: Object.fromEntries(lost.filter(isMissing)) });
    });
  }

  /** The last commit. Each bad template is fixed or dropped, there is room for every pod, and nodes may go. */
  mend() {
    const { pools, templates, budget, policy } = this.repository.state;
    const change = { pools: { spare: pools.spare ?? 'spare' }, templates: {}, budget: budget || 1 };
    if (policy) change.policy = { ...policy, limits: {} };
    for (const name of Object.keys(templates).filter((it) => templates[it])) {
      const isDropped = ['cheap', 'heavy'].includes(name) && this.dice.chance(0.5);
      change.templates[name] = isDropped ? null : '';
      if (isDropped) change.pools[name] = null;
    }
    this.repository.commit(change);
  }

  /** None, a good one or a bad one. */
  #ownTemplate(role) {
    const { dice, templateFaults } = this;
    const harmful = dice.pick(templateFaults.filter((fault) => harmsPods(fault)));
    return { [role]: dice.pick([null, '', dice.pick(templateFaults), harmful, harmful]) };
  }
}
