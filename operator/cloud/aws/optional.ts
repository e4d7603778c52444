// Features that the provider can do without. One whose calls fail is off, alone, and says so.
import type { Clock, Logger } from '../../sdk/index.js';
import { Recall } from '../recall.js';
import { AwsError, isDenied } from './api.js';

export const stack = 'deploy/aws/cloudformation.yaml';

export interface Answer<T> {
  /** While AWS does not answer, the last that it gave. Absent if it never did, or refuses. */
  readonly value?: T;
  /** It is the same text for the same fault, so that a status which shows it is written once. */
  readonly warning?: string;
}

export class OptionalFeature<T> {
  readonly #without: string;
  readonly #log: Logger;
  readonly #fresh: Recall<Answer<T>>;
  readonly #last = new Map<string, Answer<T>>();

  /** `without` says what happens while it is off. */
  constructor(without: string, freshMs: number, { clock, log }: { clock: Clock; log: Logger }) {
    this.#without = without;
    this.#log = log;
    this.#fresh = new Recall(clock, freshMs);
  }

  /** A failure is kept for as long as an answer. Only errors that are not AWS's are thrown. */
  get(key: string, ask: () => Promise<T>): Promise<Answer<T>> {
    return this.#fresh.get(key, async () => {
      const before = this.#last.get(key);
      const answer = await ask().then(
        (value): Answer<T> => ({ value }),
        (error: unknown) => this.#failed(error, before),
      );
      this.#last.set(key, answer);
      return answer;
    });
  }

  /** For a caller that must not wait. */
  last(key = ''): Answer<T> {
    return this.#last.get(key) ?? {};
  }

  forget(key: string): void {
    this.#fresh.forget(key);
    this.#last.delete(key);
  }

  #failed(error: unknown, before: Answer<T> | undefined): Answer<T> {
    if (!(error instanceof AwsError)) throw error;
    const { action, code, detail } = error;
    const value = isDenied(code) ? undefined : before?.value;
    const effect = value === undefined ? this.#without : 'the last answer stays in use';
    const warning = isDenied(code)
      ? `${effect}, as ${action} is not allowed; update the stack from ${stack}`
      : `${effect}, as ${action} fails; see the operator's log`;
    if (warning !== before?.warning)
      this.#log.warn({ action, code, error: detail, effect }, 'A call for an optional feature failed');
    return { value, warning };
  }
}
