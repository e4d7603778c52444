const widestBar = 40;
const eraseLine = '\r\u001b[2K';

export interface ProgressBar {
  /** From 0 to 1. */
  readonly update: (share: number) => void;
  /** Leaves the line empty. */
  readonly end: () => void;
}

/** Draws nothing unless the stream is a terminal. */
export function progressBar(label: string, stream: NodeJS.WriteStream = process.stderr): ProgressBar {
  const isShown = stream.isTTY && process.env.TERM !== 'dumb';
  return {
    update(share) {
      if (!isShown) return;
      // A line that wraps could not be erased.
      const width = Math.max(0, Math.min(widestBar, (stream.columns || 80) - label.length - 9));
      const bar = '#'.repeat(Math.floor(share * width)).padEnd(width, '-');
      stream.write(`${eraseLine}${label} [${bar}] ${Math.floor(share * 100)}%`);
    },
    end() {
      if (isShown) stream.write(eraseLine);
    },
  };
}
