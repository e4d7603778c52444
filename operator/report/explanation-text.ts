import type { Explanation } from '../planner/types.js';
import { bold, cyan, green, indent, paragraphs, type Line } from './lines.js';

export function explanationLines({ subject, summary, details }: Explanation): Line[] {
  const body = details.flatMap(({ topic, message, fix }) => [
    [cyan(topic), `: ${message}`],
    ...(fix ? [['  ', green('Fix: '), fix]] : []),
  ]);
  return paragraphs([[bold(subject), `: ${summary}`]], indent(body));
}
