// The user's NodeConfigs, read as nodeadm reads them. It ignores a field that it does not know, and fails for all of the
// user data if one that it knows has another type.
import { parseDocument } from 'yaml';
import { z } from 'zod';
import { nodeConfigType, type Part } from './mime.js';
import { reject, withinDepth } from './reject.js';

export const nodeConfigVersion = 'node.eks.aws/v1alpha1';

const text = z.string().nullish();
const texts = z.array(text).nullish();
const mapOf = <T extends z.ZodType>(value: T): z.ZodOptional<z.ZodNullable<z.ZodRecord<z.ZodString, T>>> =>
  z.record(z.string(), value).nullish();

const specSchema = z
  .object({
    cluster: z
      .object({
        ...{ name: text, apiServerEndpoint: text, cidr: text, id: text },
        certificateAuthority: z
          .preprocess((it) => (typeof it === 'string' ? it.replaceAll('\n', '') : it), z.base64().nullish())
          .optional(),
        enableOutpost: z.boolean().nullish(),
      })
      .nullish(),
    containerd: z.object({ config: text, baseRuntimeSpec: mapOf(z.unknown()) }).nullish(),
    instance: z
      .object({
        localStorage: z.object({ strategy: text, mountPath: text, disabledMounts: texts }).nullish(),
        environment: mapOf(mapOf(text)),
        network: z.object({ nameservers: texts, domains: texts }).nullish(),
      })
      .nullish(),
    kubelet: z.object({ config: mapOf(z.unknown()), flags: texts, maxPodsExpression: text }).nullish(),
    featureGates: mapOf(z.boolean().nullish()),
  })
  .nullish();

export type NodeConfigSpec = NonNullable<z.output<typeof specSchema>>;

const envelope = z.looseObject({ kind: z.literal('NodeConfig') });
const typeNames: Readonly<Record<string, string>> = {
  array: 'a list',
  string: 'text, in quotes',
  boolean: 'true or false',
  object: 'a map',
  record: 'a map',
};

/** Throws TemplateRejected. One that is encoded is left to nodeadm. */
export const nodeConfigsIn = (parts: readonly Part[]): NodeConfigSpec[] =>
  parts
    .filter(({ type, text: whole, body }) => type === nodeConfigType && !isEncoded(whole, body))
    .map(({ body }) => readNodeConfig(body));

const isEncoded = (whole: string, body: string): boolean =>
  /^[A-Za-z0-9+/=\n]+$/.test(body.trim()) || /^content-transfer-encoding: *quoted-printable/im.test(whole);

function readNodeConfig(body: string): NodeConfigSpec {
  const config = envelope.safeParse(firstValueIn(body)).data;
  if (!config) reject(`a part of the type ${nodeConfigType} is no NodeConfig`, 'add kind: NodeConfig');
  if (config.apiVersion !== nodeConfigVersion)
    reject('nodeadm does not know the apiVersion of a NodeConfig', `write apiVersion: ${nodeConfigVersion}`);
  const { data, error } = specSchema.safeParse(config.spec);
  const [issue] = error?.issues ?? [];
  if (!issue) return data ?? {};
  // Further down, a key is the user's own text.
  const field = ['spec', ...issue.path.slice(0, issue.path[0] === 'featureGates' ? 1 : 2).map(String)].join(
    '.',
  );
  const expected = (issue.code === 'invalid_type' && typeNames[issue.expected]) || 'base64';
  return reject(`nodeadm cannot read ${field} of a NodeConfig`, `give ${expected} there`);
}

/** Dates are text to nodeadm, and of two equal keys the later counts. */
function firstValueIn(body: string): unknown {
  const document = parseDocument(withinDepth(body), {
    // Its warnings quote the text.
    logLevel: 'error',
    version: '1.1',
    uniqueKeys: false,
    customTags: (tags) => tags.filter((it) => typeof it === 'string' || !/timestamp/.test(it.tag)),
  });
  const error = document.errors.find(({ code }) => code !== 'MULTIPLE_DOCS');
  if (error) reject(`line ${error.linePos?.[0].line ?? 1} of a NodeConfig is not valid YAML`, 'correct it');
  try {
    return document.toJS();
  } catch {
    return reject('an alias in a NodeConfig has no anchor, or is used too often', 'write the value out');
  }
}

/** The kubelet's flags, in order, each without its dashes. nodeadm joins them with spaces. */
export function flagsIn(configs: readonly NodeConfigSpec[]): [name: string, value: string][] {
  const line = configs.flatMap(({ kubelet }) => kubelet?.flags ?? []).join(' ');
  return [...line.matchAll(/(?:^|\s)--([\w-]+)(?:[= ]+(?!--)(\S+))?/g)].map(([, name = '', value = '']) => [
    name.replaceAll('_', '-'),
    value.replace(/^(["'])(.*)\1$/, '$2'),
  ]);
}
