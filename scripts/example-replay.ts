// The example trace, and the real replay of it that docs/replay.md shows.
import { readManifests } from '../gitops/load/index.js';
import { defaultCatalog } from '../operator/input/index.js';
import { replayOf, replaySide } from '../operator/replay/index.js';
import { parseTrace } from '../operator/replay/trace/index.js';
import { render } from '../operator/report/lines.js';
import { replayLines } from '../operator/report/replay/text.js';
import { servicesTrace, traceText } from '../test/support/workloads/traces.js';
import { at, pageWith } from './example-comment.js';

/** Contents by path. */
export async function exampleReplay(): Promise<Record<string, string>> {
  const text = traceText(servicesTrace({ services: 8, everyMinutes: 180 }));
  const { templates, pools } = await readManifests(at('examples/pools-repo/pools'));
  const { catalog, warning } = defaultCatalog({ templates, pools });
  const input = {
    trace: parseTrace('trace.jsonl', text),
    objects: [...templates, ...pools].map(({ object }) => object),
    catalog,
    whatIfs: { bootSeconds: 60, podStartSeconds: 0, interruptionRate: 0, seed: 1 },
  };
  const replay = replayOf(input, { after: replaySide(input) }, [warning]);
  const shown = `\`\`\`text\n${render(replayLines(replay), { colour: false })}\`\`\``;
  return { 'examples/trace.jsonl': text, 'docs/replay.md': pageWith('docs/replay.md', shown) };
}
