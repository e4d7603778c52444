// A replay as one HTML file. All but the charts is there without scripts.
import { createHash } from 'node:crypto';
import type { Replay } from '../../replay/types.js';
import { spelledOut } from '../lines.js';
import { chartsOf } from './charts.js';
import { html, Markup } from './markup.js';
import { pageBody } from './page-body.js';
import { pageFiles } from './page-files.js';
import { headline } from './sentences.js';

const hashOf = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

/** Its text is not escaped, as a browser reads no entities in a script or a style. */
const element = (tag: 'script' | 'style', attributes: string, text: string): Markup =>
  new Markup(`<${tag}${attributes}>${text}</${tag}>`);

export function replayHtml(replay: Replay): string {
  const { style, library, script } = pageFiles();
  const charts = chartsOf(replay);
  // With no `<`, a name can neither end the element nor open a comment in it. `#` is for a CI runner's log.
  const data = JSON.stringify(charts).replace(/[<#]/g, spelledOut);
  const policy = [
    "default-src 'none'",
    `script-src ${hashOf(library)} ${hashOf(script)}`,
    `style-src ${hashOf(style)}`,
    "base-uri 'none'",
    "form-action 'none'",
  ].join('; ');
  const page = html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta http-equiv="Content-Security-Policy" content="${new Markup(policy)}" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>${headline(replay)}</title>
        ${element('style', '', style)}
      </head>
      <body>
        ${pageBody(replay, charts.charts)} ${element('script', ' type="application/json" id="data"', data)}
        ${element('script', '', library)} ${element('script', ' type="module"', script)}
      </body>
    </html>`;
  return `${page.text}\n`;
}
