// The parts of AL2023's user data, whichever way the user wrote it.
import { isScalar, parseAllDocuments } from 'yaml';
import { reject, withinDepth } from './reject.js';

export const nodeConfigType = 'application/node.eks.aws';

export interface Part {
  /** As it was written, headers and all. */
  readonly text: string;
  readonly type?: string;
  readonly body: string;
}

export const part = (type: string, body: string): Part => ({
  text: `Content-Type: ${type}; charset="utf-8"\n\n${body}`,
  type,
  body,
});

export function partsOf(user: string): Part[] {
  const text = user.trimStart();
  if (text === '') return [];
  if (text.startsWith('#!')) return [part('text/x-shellscript', text)];
  if (text.startsWith('#cloud-config')) return [part('text/cloud-config', text)];
  if (text.startsWith('#cloud-boothook')) return [part('text/cloud-boothook', text)];
  if (/^(MIME-Version|Content-Type):/i.test(text)) return mimeParts(text);
  const configs = parseAllDocuments(withinDepth(user)).filter(
    ({ contents }) => !(isScalar(contents) && contents.value === null),
  );
  const [error] = configs.flatMap(({ errors }) => errors);
  if (error || configs.some((config) => config.get('kind') !== 'NodeConfig'))
    reject(
      error ? `line ${error.linePos?.[0].line ?? 1} is not valid YAML` : 'its kind is unknown',
      'for al2023 give a script that starts with #!, a #cloud-config, a NodeConfig or a MIME multipart document',
    );
  try {
    return configs.map((config) => part(nodeConfigType, config.toString()));
  } catch {
    return reject(
      'a NodeConfig has an alias with no anchor above it',
      'define the anchor first, or quote the value',
    );
  }
}

function mimeParts(text: string): Part[] {
  const [, quoted, bare] = /boundary=(?:"([^"]+)"|([^\s;]+))/i.exec(text.split('\n\n')[0] ?? '') ?? [];
  const theirs =
    quoted ??
    bare ??
    reject('its MIME header names no boundary', 'add Content-Type: multipart/mixed; boundary="…"');
  const parts: string[][] = [];
  for (const line of text.split('\n')) {
    if (line.trimEnd() === `--${theirs}--`) return parts.map(readPart);
    if (line.trimEnd() === `--${theirs}`) parts.push([]);
    else parts.at(-1)?.push(line);
  }
  // A last boundary without its closing dashes is common, and cuts nothing off.
  if (parts.pop()?.join('').trim() === '') return parts.map(readPart);
  return reject('its MIME document never ends', 'close it with the boundary between two pairs of dashes');
}

const token = "[\\w!#$%&'*+.^`|~-]+";
const header = new RegExp(`^${token} *:`);
const contentType = new RegExp(
  `^(${token}(?:/${token})?)\\s*(?:;\\s*${token}\\s*=\\s*(?:${token}|"(?:[^"\\\\]|\\\\.)*")\\s*)*;?$`,
);

/** For one part whose headers it cannot read, nodeadm gives up the whole document, and ours with it. */
function readPart(lines: readonly string[], index: number): Part {
  const end = lines.includes('') ? lines.indexOf('') : lines.length;
  const headers = lines
    .slice(0, end)
    .join('\n')
    .split(/\n(?![ \t])/)
    .filter(Boolean);
  if (!headers.every((it) => header.test(it)))
    reject(`part ${index + 1} has no blank line after its headers`, 'add one, with no spaces on it');
  const value = headers.find((it) => /^content-type:/i.test(it))?.replace(/^.*?:/, '');
  const type = value?.trim() ? contentType.exec(value.trim())?.[1] : '';
  if (type === undefined)
    reject(
      `the Content-Type of part ${index + 1} cannot be read`,
      'write it as text/x-shellscript; charset="us-ascii", with a blank line after it',
    );
  return { text: lines.join('\n'), type: type.toLowerCase(), body: lines.slice(end + 1).join('\n') };
}

const boundary = 'poolwright-part';

export function multipart(parts: readonly Part[]): string {
  if (parts.some(({ text }) => text.includes(`--${boundary}`)))
    reject(`it holds --${boundary}, which separates its parts`, 'remove that');
  const head = `MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="${boundary}"\n\n`;
  return `${head}${parts.map(({ text }) => `--${boundary}\n${text}\n`).join('')}--${boundary}--\n`;
}
