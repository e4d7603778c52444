// One conversation with the API server: deadlines, throttling, and answers turned into JSON or an ApiError.
import { withDeadline, type Clock } from './clock.js';
import { messageOf } from './log.js';
import {
  ApiError,
  type Status,
  type Transport,
  type TransportRequest,
  type TransportResponse,
} from './transport.js';

export interface Line {
  transport: Transport;
  clock: Clock;
  timeout: number;
  /** Any of them ends a request, and refuses later ones. */
  signals: readonly AbortSignal[];
  userAgent: string;
  onWarning: (message: string) => void;
  /** Hears of each request. `code` is absent when no answer came. */
  onAnswer?: (method: string, code?: number) => void;
}

export interface Request {
  method?: TransportRequest['method'];
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  /** Sent as JSON. */
  body?: unknown;
  contentType?: string;
  /** The Accept header. Default: JSON. */
  accept?: string;
  /** Whether to wait and try again, up to five times, on a 429, or on a 5xx with Retry-After. Default: true. */
  retry?: boolean;
  /** Whether it goes ahead of requests that wait for a connection. Default: false. */
  urgent?: boolean;
}

function pathOf({ path, query = {} }: Request): string {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    value === undefined ? [] : [`${name}=${encodeURIComponent(value)}`],
  );
  return pairs.length === 0 ? path : `${path}${path.includes('?') ? '&' : '?'}${pairs.join('&')}`;
}

function unreachable(transport: Transport, cause: unknown): ApiError {
  // A refused dual-stack connection has a code but no message.
  const why = messageOf(cause) || String((cause as { code?: string }).code);
  const message = `Cannot reach the cluster at ${transport.server}: ${why}. Check that it is running and that the kubeconfig names the right one.`;
  return new ApiError({ code: 0, reason: 'Unreachable', message }, { cause });
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function refusal(
  transport: Transport,
  request: Request,
  { status: code, retryAfter }: Omit<TransportResponse, 'body'>,
  text: string,
): ApiError {
  const status = parse(text) as (Status & { kind?: string }) | null;
  if (status?.kind === 'Status' && code !== 401)
    return new ApiError({ ...status, code, details: { retryAfterSeconds: retryAfter, ...status.details } });
  if (code === 401) {
    const message = `The cluster at ${transport.server} refused the credentials. Log in again, or correct the kubeconfig.`;
    return new ApiError({ code, reason: 'Unauthorized', message });
  }
  const message = `${transport.server} answered ${code} to ${request.method ?? 'GET'} ${request.path}: ${text.trim().slice(0, 200)}`;
  return new ApiError({
    code,
    reason: code === 404 ? 'NotFound' : undefined,
    message,
    details: { retryAfterSeconds: retryAfter },
  });
}

async function read(body: AsyncIterable<string>): Promise<string> {
  let text = '';
  for await (const chunk of body) text += chunk;
  return text;
}

async function send(
  { transport, userAgent, onWarning, onAnswer }: Line,
  request: TransportRequest,
): Promise<TransportResponse> {
  let response: TransportResponse | undefined;
  try {
    response = await transport.send({ ...request, userAgent });
    response.warnings?.forEach((it) => onWarning(it));
    return response;
  } finally {
    onAnswer?.(request.method, response?.status);
  }
}

function within<T>(line: Line, ms: number, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const expired = (): Error => unreachable(line.transport, new Error(`no answer in ${ms / 1000} s`));
  return withDeadline({ clock: line.clock, ms, parents: line.signals, expired }, work);
}

/** Returns the answer's JSON, or its text if it is not JSON. */
export async function exchange(line: Line, request: Request): Promise<unknown> {
  const { transport } = line;
  const { method = 'GET', contentType = 'application/json', retry = true, urgent, accept } = request;
  const content = request.body === undefined ? {} : { body: JSON.stringify(request.body), contentType };
  for (let attempt = 0; ; attempt++) {
    const { status, retryAfter, text } = await within(line, line.timeout, async (signal) => {
      try {
        const response = await send(line, {
          method,
          path: pathOf(request),
          ...content,
          accept,
          urgent,
          signal,
        });
        return { status: response.status, retryAfter: response.retryAfter, text: await read(response.body) };
      } catch (error) {
        throw error instanceof ApiError ? error : unreachable(transport, error);
      }
    });
    if (status < 300) return parse(text);
    const isBusy = status === 429 || (status >= 500 && retryAfter !== undefined);
    if (!isBusy || !retry || attempt === 5) throw refusal(transport, request, { status, retryAfter }, text);
    await line.clock.sleep(Math.min(retryAfter ?? 1, 30) * 1000, line.signals.at(-1));
  }
}

/** Hands over each line of the answer until the server ends it, or fails after `ms`. */
export function stream(
  line: Line,
  request: Request,
  ms: number,
  onLine: (text: string) => void,
): Promise<void> {
  const { transport } = line;
  return within(line, ms, async (signal) => {
    try {
      const response = await send(line, {
        method: 'GET',
        path: pathOf(request),
        accept: request.accept,
        watch: true,
        signal,
      });
      if (response.status >= 300) throw refusal(transport, request, response, await read(response.body));
      let rest = '';
      for await (const chunk of response.body) {
        let start = 0;
        for (let end = chunk.indexOf('\n'); end >= 0; end = chunk.indexOf('\n', start)) {
          const text = rest + chunk.slice(start, end);
          rest = '';
          start = end + 1;
          if (text) onLine(text);
        }
        rest += chunk.slice(start);
      }
    } catch (error) {
      throw error instanceof ApiError ? error : unreachable(transport, error);
    }
  });
}
