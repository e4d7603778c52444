type LogMethod = (fields: object, message: string) => void;

/** The part of pino that the SDK uses: a constant message, with fields. */
export interface Logger {
  debug: LogMethod;
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
  child(fields: Record<string, unknown>): Logger;
}

/** The default: warnings and errors as JSON lines on stderr, so that no failure is silent. */
export function stderrLogger(bound: object = {}): Logger {
  const write =
    (level: string): LogMethod =>
    (fields, msg) =>
      process.stderr.write(`${JSON.stringify({ level, ...bound, ...fields, msg })}\n`);
  return {
    debug: () => undefined,
    info: () => undefined,
    warn: write('warn'),
    error: write('error'),
    child: (fields) => stderrLogger({ ...bound, ...fields }),
  };
}

/** The message of whatever was thrown, for a log field or a condition. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
