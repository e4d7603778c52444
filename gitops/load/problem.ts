/** Where something stands in the input. Lines and columns count from 1. */
export interface Place {
  file: string;
  line?: number;
  column?: number;
}

export interface Problem extends Place {
  cause: string;
  /** What the user can do about it. */
  fix: string;
}

/**
 * Spells out control and text-direction characters, so that a user's text cannot steer a terminal, and the
 * start of a workflow command, which a CI runner would obey.
 */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]|#(?=#\[)|:(?=:)(?<=^\s*:)/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** A user's value as a message shows it. */
export function quote(value: unknown): string {
  const text = typeof value === 'number' || value === undefined ? String(value) : JSON.stringify(value);
  return text.length > 80 ? `${text.slice(0, 77)}...` : text;
}

export function formatPlace({ file, line, column }: Place): string {
  return [file, line, column].filter((part) => part !== undefined).join(':');
}

export function formatProblem(problem: Problem): string {
  return printable(`${formatPlace(problem)}: ${problem.cause}; ${problem.fix}`);
}

/** Input that cannot be used. The message has one line for each problem and is fit to print as it is. */
export class InputError extends Error {
  override readonly name = 'InputError';
  readonly problems: readonly Problem[];

  constructor(problems: readonly Problem[]) {
    const sorted = problems.toSorted(
      (a, b) =>
        Number(a.file > b.file) - Number(a.file < b.file) ||
        (a.line ?? 0) - (b.line ?? 0) ||
        (a.column ?? 0) - (b.column ?? 0),
    );
    super(sorted.map(formatProblem).join('\n'));
    this.problems = sorted;
  }
}

export function refuse(place: Place, cause: string, fix: string): never {
  throw new InputError([{ ...place, cause, fix }]);
}
