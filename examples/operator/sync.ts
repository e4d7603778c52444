// Sites from a Git repository.
import { addGitSync, defineGitSource } from 'poolwright/gitops';
import type { Operator } from 'poolwright/sdk';
import { Site } from './site.js';

export const GitSource = defineGitSource({ group: 'example.com', kinds: [Site] });

export function syncSites(operator: Operator): void {
  addGitSync(operator, { source: GitSource });
}
