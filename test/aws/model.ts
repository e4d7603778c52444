// Holds every request that the provider makes in these tests against the SDK's own model, with the real compiler. The
// source is checked too, but a cast, a spread or a value from a template could still send what the model lacks.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { Api } from '../../operator/cloud/aws/api.js';
import { problemsIn } from '../support/compile.js';

/** By shape and by the values that the model may list, so that a thousand launches are one. */
const requests = new Map<string, string>();

export function note(action: string, input: object) {
  const literal = JSON.stringify(input, function (key, value) {
    if (this[key] instanceof Date) return '<date>';
    return /^(UserData|ClientToken|LaunchTemplateName|Value|Values|InstanceIds|Resources)$/.test(key) && value
      ? Array.isArray(value)
        ? value.slice(0, 1).map((it) => (typeof it === 'string' ? '' : it))
        : typeof value === 'string'
          ? ''
          : value
      : value;
  }).replaceAll('"<date>"', 'new Date()');
  requests.set(action + literal, `(${literal}) satisfies Calls['${action}'][0];`);
}

/** What the compiler has against the requests so far, which it then forgets. */
export function problemsOfRequests() {
  const dir = mkdtempSync(join(tmpdir(), 'poolwright-model-'));
  const file = join(dir, 'requests.mts');
  const head = `import type { Calls } from ${JSON.stringify(resolve('operator/cloud/aws/calls.js'))};`;
  writeFileSync(file, [head, ...requests.values()].join('\n'));
  requests.clear();
  try {
    return problemsIn([file]);
  } finally {
    rmSync(dir, { recursive: true });
  }
}

const { call } = Api.prototype;
Api.prototype.call = function (action, input, signal) {
  note(action, input);
  return call.call(this, action, input, signal);
};

after("every request fits the SDK's model", () => assert.equal(problemsOfRequests(), ''));
