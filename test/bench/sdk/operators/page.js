import { defineResource } from 'poolwright/sdk';
import { z } from 'zod';

export const Page = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Page',
  plural: 'pages',
  scope: 'Namespaced',
  description: 'A text to keep in a ConfigMap.',
  spec: z.strictObject({ text: z.string().describe('The text.') }),
});
