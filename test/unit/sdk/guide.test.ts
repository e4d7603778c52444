import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';

const flat = (text) => text.replace(/\s+/g, '').replace(/,(?=[)}\]])/g, '');
const example = (name) => readFileSync(`examples/operator/${name}.ts`, 'utf8');

describe('the SDK guide', () => {
  // A step may close its braces after a `// …`.
  const steps = [...readFileSync('docs/sdk.md', 'utf8').matchAll(/```ts\n(.*?)(\/\/ ….*?)?```/gs)].map(
    ([, code]) => flat(code),
  );

  it('quotes the example, which other tests run', () => {
    const whole = flat(['site', 'main', 'site.test'].map(example).join(''));
    assert.deepEqual(
      steps.filter((step) => !whole.includes(step)),
      [],
    );
  });

  for (const [page, files] of Object.entries({
    'sdk-gitops': ['operator/sync'],
    'sdk-webhooks': ['resource', 'operator', 'cronjob.test'].map((it) => `cronjob/${it}`),
  }))
    it(`quotes its example in ${page}.md too`, () => {
      const whole = flat(files.map((name) => readFileSync(`examples/${name}.ts`, 'utf8')).join(''));
      const quotes = [...readFileSync(`docs/${page}.md`, 'utf8').matchAll(/```ts\n(.*?)```/gs)].map(
        ([, code]) => flat(code),
      );
      assert.ok(quotes.length > 0);
      assert.deepEqual(
        quotes.filter((it) => !whole.includes(it)),
        [],
      );
    });

  it('builds all of the operator', () => {
    const [, body] = example('site').split("from 'zod';");
    assert.equal(
      steps.reduce((left, step) => left.replace(step, ''), flat(body)),
      '}});}',
    );
  });
});
