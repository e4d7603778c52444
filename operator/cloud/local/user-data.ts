import { isMap, isScalar, parseDocument } from 'yaml';
import { z } from 'zod';
import { amountsOf } from '../../../crds/index.js';
import { tooDeepAt } from '../../../crds/yaml-depth.js';
import { TemplateRejected } from '../cloud.js';
import { faults } from './machine.js';

const seconds = z.number('expected a number of seconds from 0 to 86400').min(0).max(86_400);

const request = /(cpu=\d{1,6}(\.\d{1,3})?m?|memory=\d{1,6}(Mi|Gi))/.source;
const expectedRequests = 'expected requests such as cpu=600m,memory=1Gi';
const requests = z
  .string(expectedRequests)
  .regex(new RegExp(`^${request}(, ?${request})?$`), expectedRequests)
  .transform((text) =>
    amountsOf(Object.fromEntries(text.split(/, ?/).map((it) => it.split('=') as [string, string]))),
  );

const schema = z.strictObject({
  bootSeconds: seconds.default(1),
  agentSeconds: seconds.default(0.3),
  attachLimit: z.int('expected a whole number from 0 to 10000').min(0).max(10_000).optional(),
  script: z.string('expected the text of a shell script').optional(),
  staticPod: requests.optional(),
  fault: z.enum(faults, `expected one of ${faults.join(', ')}`).optional(),
});

export type UserData = z.output<typeof schema>;

/** Throws TemplateRejected, naming the line. It quotes no value, as boot data may hold secrets. */
export function parseUserData(text: string): UserData {
  const reject = (offset: number | undefined, cause: string): never => {
    throw new TemplateRejected(`userData, line ${text.slice(0, offset ?? 0).split('\n').length}: ${cause}`, {
      path: ['userData'],
      fix: `the local cloud takes YAML with the keys ${Object.keys(schema.shape).join(', ')}`,
    });
  };

  const deepAt = tooDeepAt(text);
  if (deepAt !== undefined) reject(deepAt, 'nested too deeply');
  const { contents, errors } = parseDocument(text, { prettyErrors: false });
  if (errors[0])
    reject(errors[0].pos[0], `not valid YAML (${errors[0].code.toLowerCase().replaceAll('_', ' ')})`);
  if (!contents || (isScalar(contents) && contents.value === null)) return schema.parse({});
  if (!isMap(contents)) return reject(contents.range[0], 'not a map of keys and values');

  const settings: Record<string, unknown> = {};
  for (const { key, value } of contents.items) {
    const name = isScalar(key) ? String(key.value) : '';
    const offset = isScalar(key) ? key.range[0] : contents.range[0];
    if (!Object.hasOwn(schema.shape, name))
      reject(offset, `unknown key ${JSON.stringify(name.slice(0, 40))}`);
    settings[name] = isScalar(value) ? value.value : value;
    const issue = schema.safeParse(settings).error?.issues[0];
    if (issue) reject(offset, `${name}: ${issue.message}`);
  }
  return schema.parse(settings);
}
