import { defineOperator, type Operator } from 'poolwright/sdk';
import { addSites } from './site.js';
import { syncSites } from './sync.js';

function declare(operator: Operator): void {
  addSites(operator);
  syncSites(operator);
}

await defineOperator({ name: 'sites', declare }).main();
