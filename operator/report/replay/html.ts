import type { Replay } from '../../replay/types.js';
import { plain } from '../lines.js';
import { html } from './markup.js';
import { replayLines } from './text.js';

export function replayHtml(replay: Replay): string {
  return html`<!doctype html><meta charset="utf-8" /><title>Replay</title
    >${replayLines(replay).map((line) => html`<pre>${plain(line)}</pre>`)}`.text;
}
