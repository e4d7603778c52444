// The terminal's other screen, with keys to scroll and to quit.
import { emitKeypressEvents, type Key } from 'node:readline';
import type { Usage } from '../../../planner/types.js';
import { clipped, red, render } from '../../../report/lines.js';
import { topScreen } from '../../../report/top.js';
import { wantsColour } from '../../output.js';

const enter = '\x1b[?1049h\x1b[?25l';
const leave = '\x1b[?25h\x1b[?1049l';

export class Terminal {
  #shown: { usage: Usage; failure?: string } | undefined;
  #offset = 0;
  #page = 1;

  constructor(private readonly quit: () => void) {
    const { stdin, stdout } = process;
    stdout.write(enter);
    stdout.on('resize', this.#draw);
    // The user's shell must get its screen back even after a crash.
    process.on('exit', this.close);
    if (!stdin.isTTY) return;
    emitKeypressEvents(stdin);
    stdin.setRawMode(true).on('keypress', this.#press).resume();
  }

  show(usage: Usage, failure?: string): void {
    this.#shown = { usage, failure };
    this.#draw();
  }

  readonly close = (): void => {
    const { stdin, stdout } = process;
    process.off('exit', this.close);
    stdout.off('resize', this.#draw).write(leave);
    if (stdin.isTTY) stdin.setRawMode(false).off('keypress', this.#press).pause();
  };

  readonly #press = (_: unknown, { name = '', ctrl }: Key): void => {
    if (name === 'q' || (ctrl && name === 'c')) return this.quit();
    const page = this.#page;
    const steps: Record<string, number> = {
      up: -1,
      k: -1,
      down: 1,
      j: 1,
      pageup: -page,
      pagedown: page,
      space: page,
      home: -Infinity,
      end: Infinity,
    };
    this.#offset += steps[name] ?? 0;
    this.#draw();
  };

  readonly #draw = (): void => {
    if (!this.#shown) return;
    const { stdout, env } = process;
    const { usage, failure } = this.#shown;
    // The last column is left free, as some terminals wrap after it. A terminal of unknown size says zero.
    const screen = { columns: (stdout.columns || 80) - 1, rows: stdout.rows || 24, offset: this.#offset };
    const { lines, offset, page } = topScreen(usage, screen);
    [this.#offset, this.#page] = [offset, page];
    if (failure) lines[0] = clipped([red(failure)], screen.columns);
    const text = render(lines, { colour: wantsColour(stdout, env) }).slice(0, -1);
    stdout.write(`\x1b[H${text.replaceAll('\n', '\x1b[K\r\n')}\x1b[J`);
  };
}
