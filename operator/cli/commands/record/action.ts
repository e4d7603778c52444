import { formatDuration, parseDuration } from '../../../../crds/index.js';
import { record as recordTrace } from '../../../record/index.js';
import { yellow, type Line } from '../../../report/lines.js';
import { count } from '../../../report/words.js';
import { connect } from '../../../sdk/index.js';
import { print } from '../../output.js';
import { stopSignal } from '../../signals.js';

export interface RecordFlags {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly file: string;
  readonly for: string;
}

const say = (line: Line): void => print([line], process.stderr);

export async function record({ kubeconfig, context, file, for: length }: RecordFlags): Promise<void> {
  if (file === '-' || file === '')
    throw new Error('Give --file the name of a file, as the header of a trace is rewritten while it grows.');
  const signal = stopSignal();
  const duration = parseDuration(length) || Infinity;
  const client = await connect({ kubeconfig, context });
  try {
    const until = duration === Infinity ? 'until it is stopped' : `for ${formatDuration(duration)}`;
    const summary = await recordTrace({
      client,
      file,
      duration,
      signal,
      onStart: () => say([`Recording ${client.server} to ${file} ${until}.`]),
      onWarning: (message) => say([yellow('warning: '), message]),
    });
    if (!summary) return;
    const covered = formatDuration(Math.round(summary.seconds) * 1000);
    say([`Added ${count(summary.lines, 'line')} to ${file}, which now covers ${covered}.`]);
  } finally {
    client.close();
  }
}
