// The public names that are not TypeScript: commands, flags, and the fields of resources and files.
import type { Argument, Command, Option } from 'commander';
import { z } from 'zod';
import { catalogSchema, resources } from '../../crds/index.js';
import { planSchema } from '../../operator/report/plan-schema.js';

function traits(each: Argument | Option): string {
  const { argChoices, defaultValue, mandatory, envVar } = each as Option;
  return [
    mandatory && ' required',
    argChoices && ` one of ${argChoices.join('|')}`,
    defaultValue !== undefined && ` default ${JSON.stringify(defaultValue)}`,
    envVar && ` or $${envVar}`,
  ]
    .filter(Boolean)
    .join('');
}

/** A line for each command and for each of its flags. */
export function commandLines(command: Command, parents = ''): string[] {
  const path = parents + [command.name(), ...command.aliases()].join('|');
  const operands = command.registeredArguments.map((each) => {
    const name = each.name() + (each.variadic ? '...' : '');
    return (each.required ? ` <${name}>` : ` [${name}]`) + traits(each);
  });
  return [
    path + operands.join(''),
    ...command.options.map((option) => `${path} ${option.flags}${traits(option)}`).sort(),
    ...command.commands.flatMap((each) => commandLines(each, `${path} `)),
  ];
}

interface Schema {
  readonly type?: string;
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly required?: readonly string[];
  readonly items?: Schema;
  readonly additionalProperties?: Schema | boolean;
}

const isProse = (key: string): boolean => ['description', 'title', 'message', '$schema'].includes(key);
const isSafeIntegerBound = (value: unknown): boolean => Math.abs(value as number) === Number.MAX_SAFE_INTEGER;

/** A line for each field, with its type, its default and its bounds. `?` marks an optional one. */
function fieldLines(schema: Schema, path: string, mark = ''): string[] {
  const { type, properties = {}, required = [], items, additionalProperties: values, ...rest } = schema;
  const bounds = JSON.stringify(rest, (key, value) =>
    isProse(key) || (typeof value === 'number' && isSafeIntegerBound(value)) ? undefined : value,
  );
  return [
    [`${path}${mark}:`, type, bounds !== '{}' && bounds].filter(Boolean).join(' '),
    ...Object.entries(properties).flatMap(([key, member]) =>
      fieldLines(member, `${path}.${key}`, required.includes(key) ? '' : '?'),
    ),
    ...(items ? fieldLines(items, `${path}[]`) : []),
    ...(typeof values === 'object' ? fieldLines(values, `${path}.*`) : []),
  ];
}

export function resourceLines(): string[] {
  return resources.flatMap((resource) => {
    const { scope, names, versions } = resource.crd().spec;
    const { status } = versions[0]!.schema!.openAPIV3Schema!.properties!;
    return [
      `${resource.kind} ${resource.apiVersion} ${scope} ${[names.plural, ...(names.shortNames ?? [])].join(' ')}`,
      ...fieldLines((resource.jsonSchema() as Schema).properties!.spec!, `${resource.kind}.spec`),
      ...fieldLines(status as Schema, `${resource.kind}.status`, '?'),
    ];
  });
}

const linesOf = (schema: z.ZodType, name: string): string[] =>
  fieldLines(z.toJSONSchema(schema, { io: 'input' }) as Schema, name);

export const catalogLines = (): string[] => linesOf(catalogSchema, 'Catalog');
export const planLines = (): string[] => linesOf(planSchema, 'Plan');
