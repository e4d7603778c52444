import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';

const unindented = (text) => text.replace(/^ +/gm, '');

describe('the SDK guide', () => {
  it("quotes the example's test as it runs", () => {
    const [, section] = readFileSync('docs/sdk.md', 'utf8').split('## Testing');
    const quotes = [...section.matchAll(/```ts\n(.*?)```/gs)].map(([, code]) => unindented(code));
    const test = unindented(readFileSync('examples/operator/site.test.ts', 'utf8'));
    assert.deepEqual(
      quotes.map((quote) => test.includes(quote)),
      [true, true],
    );
  });
});
