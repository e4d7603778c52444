/** A failure that the user can act on. Its message is complete, so print it without a stack trace. */
export class SandboxError extends Error {
  override readonly name = 'SandboxError';
}

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return error.cause instanceof Error ? `${error.message}: ${error.cause.message}` : error.message;
}
