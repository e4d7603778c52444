import { chromium, type Browser } from 'playwright-core';
import { findSystemProgram } from '../../operator/sandbox/programs/find.js';

/** The host's Chromium, or the one that $CHROMIUM names. It makes no request of its own. */
export async function startBrowser(): Promise<Browser> {
  const executablePath = findSystemProgram(process.env.CHROMIUM ?? 'chromium');
  if (!executablePath) throw new Error('Chromium is not on PATH. Install it, or set CHROMIUM to its name.');
  return chromium.launch({
    executablePath,
    args: [
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
      '--disable-quic',
      '--disable-gpu',
    ],
  });
}
