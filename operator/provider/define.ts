import type { z } from 'zod';
import { type Catalog, catalogSchema, type TemplateSpec } from '../../crds/index.js';
import { type Cloud, TemplateRejected } from '../cloud/cloud.js';
import type { Flag, Settings } from '../cloud/provider.js';

/** A provider of your own, as you write it. */
export interface ProviderDefinition<Own> {
  /** The value of `--cloud`. */
  readonly name: string;
  /** Checks a template's `provider` block, in `validate` and in the operator. An absent block is checked as `{}`. */
  readonly schema: z.ZodType<Own>;
  /** Optional flags of each command that takes `--cloud`. */
  readonly flags?: readonly Flag[];
  /** It should ask nothing of the cloud yet. `settingsOf` gives a template's block as the schema reads it. */
  connect(settings: Settings, settingsOf: (template: TemplateSpec) => Own): Cloud | Promise<Cloud>;
}

/** What `defineProvider` gives. */
export interface OwnProvider {
  readonly name: string;
  readonly flags: readonly Flag[];
  /** Throws TemplateRejected for a `provider` block that the schema refuses. */
  check(template: TemplateSpec): void;
  /** The cloud, which resolves no template that fails `check`. */
  connect(settings: Settings): Promise<Cloud>;
}

/** Makes a provider for `runWithProvider` and `contractChecks`. */
export function defineProvider<Own>(definition: ProviderDefinition<Own>): OwnProvider {
  const { name, schema, flags = [] } = definition;
  if (!/^[a-z][a-z0-9-]{0,62}$/.test(name))
    throw new Error(`${JSON.stringify(name)} is no provider's name. Use small letters, digits and hyphens.`);
  const settingsOf = ({ provider = {} }: TemplateSpec): Own => {
    const result = schema.safeParse(provider);
    if (result.success) return result.data;
    const [issue] = result.error.issues;
    const keys = [
      ...(issue?.path ?? []),
      ...(issue?.code === 'unrecognized_keys' ? issue.keys.slice(0, 1) : []),
    ];
    const path = ['provider', ...keys.map((key) => (typeof key === 'number' ? key : String(key)))];
    throw new TemplateRejected(`${path.join('.')}: ${issue?.message ?? ''}`, {
      path,
      fix: `correct it for the provider ${name}`,
    });
  };
  return {
    name,
    flags,
    check: (template) => void settingsOf(template),
    async connect(settings) {
      const cloud = await definition.connect(settings, settingsOf);
      return {
        catalog: async (signal) => settings.catalog ?? checked(name, await cloud.catalog(signal)),
        resolve: async (template, signal) => (settingsOf(template), cloud.resolve(template, signal)),
        network: cloud.network?.bind(cloud),
        launch: cloud.launch.bind(cloud),
        find: cloud.find.bind(cloud),
        list: cloud.list.bind(cloud),
        fateOf: cloud.fateOf?.bind(cloud),
        terminate: cloud.terminate.bind(cloud),
        release: cloud.release.bind(cloud),
        retag: cloud.retag?.bind(cloud),
        run: cloud.run?.bind(cloud),
      };
    },
  };
}

function checked(name: string, catalog: Catalog): Catalog {
  const { data, error } = catalogSchema.safeParse(catalog);
  if (data) return data;
  const cause = error.issues.slice(0, 1).map(({ path, message }) => `${path.join('.')}: ${message}`);
  throw new Error(`The provider ${name} gave a bad catalog: ${cause.join()}. Correct the provider.`);
}
