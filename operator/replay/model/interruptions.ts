import { digest } from '../../../crds/index.js';
import { memo } from '../../snapshot/collections.js';
import type { WhatIfs } from '../types.js';
import type { Machine, Machines } from './machines.js';
import type { Actor } from './reconciler.js';
import type { Store } from './store.js';

const dayMs = 86_400_000;
/** As EC2 gives. */
const noticeMs = 120_000;
const hexDigits = 12;

/** The cloud takes spot machines back. Each is as likely to go in any minute of its life as in any other. */
export class Interruptions implements Actor {
  /** How many machines have had their notice. */
  count = 0;
  readonly #notices = new WeakMap<Machine, { readonly at: number; isGiven: boolean }>();

  constructor(
    private readonly store: Store,
    private readonly machines: Machines,
    private readonly whatIfs: Pick<WhatIfs, 'interruptionRate' | 'seed'>,
  ) {}

  act(): void {
    const { store, machines } = this;
    if (this.whatIfs.interruptionRate === 0) return;
    for (const machine of machines.running) {
      if (machine.offering.capacityType !== 'spot') continue;
      const notice = memo(this.#notices, machine, () => ({
        at: machine.at + this.#lifetimeOf(machine),
        isGiven: false,
      }));
      if (!store.reached(notice.at)) continue;
      const claim = store.get('NodeClaim', machine.claim)!;
      if (!notice.isGiven) this.count++;
      notice.isGiven = true;
      store.patch(claim, { status: { interrupted: true } });
      if (!store.reached(notice.at + noticeMs)) continue;
      machines.terminate(machine.claim);
      store.markDeleted(claim);
    }
  }

  /** In whole seconds. It follows from the seed and the name alone, so no other machine's fate can shift it. */
  #lifetimeOf({ node }: Machine): number {
    const { interruptionRate, seed } = this.whatIfs;
    const chance = (parseInt(digest([seed, node], hexDigits), 16) + 1) / 16 ** hexDigits;
    return Math.ceil((-Math.log(chance) * dayMs) / interruptionRate / 1000) * 1000;
  }
}
