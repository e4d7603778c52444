// HTML is built only by the `html` tag, which escapes all that is put into it, so no name becomes markup.
import { plain } from '../lines.js';

/** Text that is HTML already. */
export class Markup {
  constructor(readonly text: string) {}
}

type Part = Markup | string | number | false | undefined | readonly Part[];

function textOf(part: Part): string {
  if (part instanceof Markup) return part.text;
  if (part === false || part === undefined) return '';
  if (typeof part === 'object') return part.map(textOf).join('');
  return plain([String(part)]).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** The template's own indentation is dropped. */
export function html(template: TemplateStringsArray, ...parts: readonly Part[]): Markup {
  return new Markup(
    template.map((text, index) => text.replace(/\n\s+/g, '\n') + textOf(parts[index])).join(''),
  );
}
