/** One HTTP request to the API server, without its credentials. */
export interface TransportRequest {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** With its query string. */
  path: string;
  body?: string;
  contentType?: string;
  /** The Accept header. Default: JSON. */
  accept?: string;
  userAgent?: string;
  /** A watch holds its connection for long, so it must not take one from ordinary requests. */
  watch?: boolean;
  /** It must not queue behind ordinary requests. */
  urgent?: boolean;
  /** When it fires, the request, or the reading of its body, must fail. */
  signal: AbortSignal;
}

/** An answer of any status. The body of a watch goes on until the watch ends. */
export interface TransportResponse {
  status: number;
  /** Seconds, from the Retry-After header. */
  retryAfter?: number;
  /** The texts of the Warning headers. */
  warnings?: readonly string[];
  /** The text, in chunks that may end anywhere. */
  body: AsyncIterable<string>;
}

/** All that a Client needs of an API server. It rejects only when no answer came. */
export interface Transport {
  /** The address, for error messages. */
  readonly server: string;
  send(request: TransportRequest): Promise<TransportResponse>;
  close(): void;
}

export interface Status {
  code?: number;
  reason?: string;
  message?: string;
  details?: {
    uid?: string;
    retryAfterSeconds?: number;
    causes?: { reason?: string; message?: string; field?: string }[];
  };
}

/** The API server's refusal. When no answer came, `code` is 0 and `reason` is `Unreachable`. */
export class ApiError extends Error {
  override readonly name = 'ApiError';
  /** The HTTP status. */
  readonly code: number;
  /** Such as `NotFound`, `AlreadyExists`, `Conflict`, `Invalid` or `Forbidden`. */
  readonly reason: string;
  readonly causes: readonly { reason?: string; message?: string; field?: string }[];
  /** How long the server asked us to wait, in seconds. */
  readonly retryAfter: number | undefined;

  constructor(status: Status, options?: ErrorOptions) {
    super(status.message ?? `The API server answered ${status.code ?? 0}.`, options);
    this.code = status.code ?? 0;
    this.reason = status.reason ?? 'Unknown';
    this.retryAfter = status.details?.retryAfterSeconds;
    this.causes = Array.isArray(status.details?.causes) ? status.details.causes : [];
  }
}

/** Whether the API server refused with this HTTP status. */
export function hasCode(error: unknown, code: number): error is ApiError {
  return error instanceof ApiError && error.code === code;
}
