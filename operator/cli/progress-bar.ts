const redrawMs = 100;
const widestBar = 40;
const eraseLine = '\r\u001b[2K';

export interface ProgressBar {
  /** From 0 to 1. It is cheap, so it may be called at every step. */
  readonly update: (share: number) => void;
  /** Leaves the line empty. */
  readonly end: () => void;
}

/** Draws nothing unless the stream is a terminal. It needs no timer, so it works while the process is busy. */
export function progressBar(label: string, stream: NodeJS.WriteStream = process.stderr): ProgressBar {
  const isShown = stream.isTTY && process.env.TERM !== 'dumb';
  let drawnAt = -Infinity;
  return {
    update(share) {
      if (!isShown || performance.now() - drawnAt < redrawMs) return;
      drawnAt = performance.now();
      // A line that wraps could not be erased.
      const width = Math.max(0, Math.min(widestBar, (stream.columns || 80) - label.length - 9));
      const bar = '#'.repeat(Math.floor(share * width)).padEnd(width, '-');
      stream.write(`${eraseLine}${label} [${bar}] ${Math.floor(share * 100)}%`);
    },
    end() {
      if (drawnAt > -Infinity) stream.write(eraseLine);
    },
  };
}
