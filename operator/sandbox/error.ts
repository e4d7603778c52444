import { messageOf } from '../sdk/index.js';

/** A failure that the user can act on. Its message is complete, so print it without a stack trace. */
export class SandboxError extends Error {
  override readonly name = 'SandboxError';
}

/** For errors whose own message says too little, such as "fetch failed". */
export function messageWithCause(error: unknown): string {
  const cause = error instanceof Error && error.cause instanceof Error ? `: ${error.cause.message}` : '';
  return messageOf(error) + cause;
}
