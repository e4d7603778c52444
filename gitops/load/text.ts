import { isUtf8 } from 'node:buffer';
import { refuse } from './problem.js';

function encodingOf([a, b, c, d]: Uint8Array): string {
  if ((a === 0 && b === 0) || (c === 0 && d === 0)) return 'binary';
  // YAML and JSON start with an ASCII character, so UTF-16 shows even without its byte-order mark.
  if ((a === 0xff && b === 0xfe) || b === 0) return 'utf-16le';
  if ((a === 0xfe && b === 0xff) || a === 0) return 'utf-16be';
  return 'utf-8';
}

/** Bytes as editors and shells save them, to text. Bytes that are not valid become U+FFFD. */
export function decode(file: string, bytes: Uint8Array): string {
  if (bytes[0] === 0x1f && bytes[1] === 0x8b) {
    refuse({ file }, 'compressed with gzip', 'unpack it with gunzip');
  }
  const encoding = encodingOf(bytes);
  const text = encoding === 'binary' ? '\0' : new TextDecoder(encoding).decode(bytes);
  if (text.includes('\0')) refuse({ file }, 'not UTF-8 or UTF-16 text', 'save it as YAML or JSON in UTF-8');
  return text;
}

/** The file's text with nothing lost, and the way back to its bytes. Bytes that are not UTF-8 stand for themselves. */
export function editable(bytes: Buffer): { text: string; encode: (text: string) => Buffer } {
  const declared = encodingOf(bytes);
  const encoding = declared === 'utf-8' ? (isUtf8(bytes) ? 'utf8' : 'latin1') : 'utf16le';
  const inOrder = (some: Buffer): Buffer => (declared === 'utf-16be' ? Buffer.from(some).swap16() : some);
  return { text: inOrder(bytes).toString(encoding), encode: (text) => inOrder(Buffer.from(text, encoding)) };
}

/** Makes every line end in LF, and drops the byte-order marks that joining files leaves at line starts. */
export function plainLines(text: string): string {
  return text.replace(/\r\r?\n|\r/g, '\n').replace(/^\uFEFF+/gm, '');
}
