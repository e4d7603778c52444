// One comment for a pull request: the plans of its clusters, and then their replays.
import type { Replay } from '../replay/types.js';
import { codeSpan, commentLimit, joined, size } from './markdown.js';
import { mergedMarkdown, type ClusterPlan } from './plan-markdown.js';
import { leastRoom, replayMarkdown } from './replay/markdown.js';
import { count } from './words.js';

export interface ClusterReplay {
  readonly name: string;
  readonly replay: Replay;
}

/** The replays get at most half of the comment, and the plans get what those leave. */
export function commentMarkdown(plans: readonly ClusterPlan[], replays: readonly ClusterReplay[]): string {
  const isNamed = plans.length > 1 || replays.length > 1;
  const blocks: string[] = [];
  let room = commentLimit / 2;
  for (const [index, { name, replay }] of replays.entries()) {
    const head = joined(['\n---', isNamed ? `**Replay for** ${codeSpan(name)}` : '']) + '\n\n';
    const share = Math.max(room / (replays.length - index), size(head) + leastRoom);
    if (share > room) {
      blocks.push(`\n… and ${count(replays.length - index, 'more replay')}; the JSON has them.\n`);
      break;
    }
    const block = head + replayMarkdown(replay, share - size(head));
    blocks.push(block);
    room -= size(block);
  }
  const rest = blocks.join('');
  return mergedMarkdown(plans, commentLimit - size(rest)) + rest;
}
