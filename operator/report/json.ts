import { spelledOut } from './lines.js';

/** What a terminal or a CI runner would act on is escaped, and parses the same. */
export function jsonText(value: unknown): string {
  return `${JSON.stringify(value, null, 2).replace(/[\u007f-\u009f\u2028-\u202e\u2066-\u2069]|#(?=#\[)/g, spelledOut)}\n`;
}
