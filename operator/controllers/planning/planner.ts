// The planner as the loop sees it: something that keeps a Cluster, and answers with a Step.
import type { Catalog } from '../../../crds/index.js';
import type { KubeObject } from '../../../crds/kubernetes.js';
import { plan, type Mode, type Step } from '../../planner/index.js';
import { Cluster } from '../../snapshot/cluster.js';
import { UnselectedPods } from './unselected.js';

export interface Delta {
  readonly object: KubeObject;
  readonly gone: boolean;
  /** When it was seen. Absent in a first listing. */
  readonly at?: number;
  /** Set for a pod without a node that `--pod-selector` leaves out. */
  readonly unselected?: true;
}

export interface Question {
  readonly deltas: readonly Delta[];
  /** Only when it has changed. */
  readonly catalog?: Catalog;
  readonly now: number;
  readonly watchedSince: number;
  readonly mode: Mode;
}

export interface Answer {
  readonly step: Step;
  /** Objects that could not be read, and why. They are planned as they last were. */
  readonly unread: readonly { readonly object: string; readonly error: string }[];
}

/** One question at a time. After a failure its state is unknown: close it, and start another. */
export interface Planner {
  ask(question: Question, signal: AbortSignal): Promise<Answer>;
  close(): Promise<void>;
}

/** The part that runs beside the Cluster, on whichever thread. */
export class Model {
  readonly #cluster = new Cluster();
  readonly #unselected = new UnselectedPods(this.#cluster);
  #catalog: Catalog | undefined;
  #unread: Answer['unread'][number][] = [];

  learn(deltas: readonly Delta[]): void {
    for (const delta of deltas) {
      const { object, gone, at } = delta;
      try {
        const isWithheld = object.kind === 'Pod' && this.#unselected.withholds(delta);
        if (gone || isWithheld) this.#cluster.delete(object, at);
        else this.#cluster.set(object, at);
      } catch (error) {
        this.#unread.push({ object: `${object.kind ?? ''} ${object.metadata.name}`, error: String(error) });
      }
    }
  }

  answer({ deltas, catalog = this.#catalog, now, watchedSince, mode }: Question): Answer {
    if (!catalog) throw new Error('The first question needs a catalog.');
    this.#catalog = catalog;
    this.learn(deltas);
    this.#unselected.admitSuccessors(now);
    const snapshot = { cluster: this.#cluster, catalog, now, watchedSince };
    return {
      step: plan(snapshot, mode),
      unread: this.#unread.splice(0),
    };
  }
}

export function localPlanner(): Planner {
  const model = new Model();
  return {
    ask: (question) => Promise.resolve().then(() => model.answer(question)),
    close: () => Promise.resolve(),
  };
}
