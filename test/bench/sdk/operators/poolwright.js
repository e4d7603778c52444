import { ConfigMap, connect, Operator, ready } from 'poolwright/sdk';
import { Page } from './page.js';
import { answerWith, heardOf, namespace } from './probe.js';
import { concurrency } from './settings.js';

const operator = new Operator({ name: 'pages', namespace, client: await connect() });
operator.controller({
  name: 'page',
  for: Page,
  owns: [ConfigMap],
  concurrency,
  async reconcile({ spec }, ctx) {
    await ctx.apply(ConfigMap, { data: { text: spec.text } });
    return ready();
  },
});

const configMaps = operator.cache(ConfigMap);
operator.cache(Page).onChange((before, after) => heardOf(after ?? before, !after));
answerWith(() => configMaps.list().length);
await operator.run(new globalThis.AbortController().signal);
