// A connection to the API server that misbehaves on request.
import { Readable } from 'node:stream';
import type { Transport, TransportRequest, TransportResponse } from '../sdk/index.js';

/** What can go wrong between an operator and the API server. Writes of Events and Leases are never affected. */
export interface Faults {
  /** Holds back every watch event, until the function that it returns is called. */
  lagWatches(): () => void;
  /** Ends every open watch with a 410, and drops the events that were held back, so the caches must list again. */
  expireWatches(): void;
  /** Refuses the next writes with a 409. Default: one. */
  conflict(times?: number): void;
  /** Lets the next writes take effect, and breaks the connection before their answers. Default: one. */
  loseAnswers(times?: number): void;
}

const status = (code: number, reason: string): object => ({
  kind: 'Status',
  code,
  reason,
  message: `${reason}, as the test asked.`,
});

export class FaultyTransport implements Transport, Faults {
  readonly server: string;
  /** As `METHOD path`, without those of Events and Leases. */
  readonly writes: string[] = [];
  /** While set, nothing gets through, as when the process has been killed. */
  isCut = false;
  readonly #real: Transport;
  readonly #expiries = new Set<() => void>();
  #lag: Promise<void> | undefined;
  #conflicts = 0;
  #losses = 0;

  constructor(real: Transport) {
    this.#real = real;
    this.server = real.server;
  }

  get isLagging(): boolean {
    return this.#lag !== undefined;
  }

  lagWatches(): () => void {
    if (this.#lag) throw new Error('The watches lag already. Call what the first lagWatches() returned.');
    let release: () => void;
    const lag = (this.#lag = new Promise<void>((resolve) => (release = resolve)));
    return () => {
      if (this.#lag === lag) this.#lag = undefined;
      release();
    };
  }

  expireWatches(): void {
    for (const expire of this.#expiries) expire();
  }

  conflict(times = 1): void {
    this.#conflicts = times;
  }

  loseAnswers(times = 1): void {
    this.#losses = times;
  }

  close(): void {
    this.#real.close();
  }

  async send(request: TransportRequest): Promise<TransportResponse> {
    if (this.isCut) throw new Error('the operator was killed');
    if (request.watch) return this.#watch(request);
    const [path = ''] = request.path.split('?');
    if (request.method === 'GET' || /\/(events|leases)(\/|$)/.test(path)) return this.#real.send(request);

    this.writes.push(`${request.method} ${path}`);
    if (this.#conflicts > 0) {
      this.#conflicts--;
      return { status: 409, body: Readable.from([JSON.stringify(status(409, 'Conflict'))]) };
    }
    if (this.#losses === 0) return this.#real.send(request);
    this.#losses--;
    await Readable.from((await this.#real.send(request)).body).toArray();
    throw new Error('the answer was lost, as the test asked');
  }

  /** It can be expired from the moment that it is asked for, so that none slips past `expireWatches`. */
  async #watch(request: TransportRequest): Promise<TransportResponse> {
    const closing = new AbortController();
    const ended = new Promise<undefined>((resolve) =>
      closing.signal.addEventListener('abort', () => resolve(undefined)),
    );
    const end = (): void => {
      this.#expiries.delete(end);
      request.signal.removeEventListener('abort', end);
      closing.abort();
    };
    this.#expiries.add(end);
    request.signal.addEventListener('abort', end);
    const forget = (): boolean => this.#expiries.delete(end);
    const lag = (): Promise<unknown> => Promise.race([this.#lag, ended]);

    async function* relay(body: AsyncIterable<string> | string[]): AsyncGenerator<string> {
      try {
        for await (const chunk of body) {
          await lag();
          if (closing.signal.aborted) break;
          yield chunk;
        }
      } catch (error) {
        if (!closing.signal.aborted) throw error;
      } finally {
        forget();
      }
      request.signal.throwIfAborted();
      if (closing.signal.aborted)
        yield `\n${JSON.stringify({ type: 'ERROR', object: status(410, 'Expired') })}\n`;
    }
    try {
      const response = await this.#real.send({ ...request, signal: closing.signal });
      return { ...response, body: relay(response.body) };
    } catch (error) {
      if (closing.signal.aborted) return { status: 200, body: relay([]) };
      end();
      throw error;
    }
  }
}
