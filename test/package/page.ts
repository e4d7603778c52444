import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { replay } from '../support/replays.js';

/** The page that the built package in `dir` writes for an empty replay. */
export async function pageFrom(dir: string): Promise<string> {
  const program = `const { replayHtml } = await import('./dist/operator/report/replay/html.js');
    process.stdout.write(replayHtml(${JSON.stringify(replay())}));`;
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], {
    cwd: dir,
  });
  return stdout;
}
