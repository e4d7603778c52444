import { existsSync, statSync } from 'node:fs';
import { readInput } from '../../../gitops/load/files.js';
import { refuse } from '../../../gitops/load/problem.js';
import { decode } from '../../../gitops/load/text.js';
import { parseTrace, traceLimits, type ParsedTrace } from '../../replay/trace/index.js';
import { sourceName } from './paths.js';

export async function readTrace(path: string): Promise<ParsedTrace> {
  const file = sourceName(path);
  if (path !== '-' && existsAsFolder(path))
    refuse({ file }, 'this is a folder', 'name the file that holds the trace');
  const { files } = await readInput(
    path,
    traceLimits.bytes,
    'keep its first lines, or record a shorter time',
  );
  return parseTrace(file, decode(file, files.pop()?.bytes ?? new Uint8Array()));
}

const existsAsFolder = (path: string): boolean => existsSync(path) && statSync(path).isDirectory();
