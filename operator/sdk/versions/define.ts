// Several versions of one resource. Each converts to and from one of them, the hub. Pure.
import type { z } from 'zod';
import { clientConfigOf, type WebhookAddress } from '../admission/configuration.js';
import type { CustomResourceDefinition } from '../kinds.js';
import type { Kind, KubeObject } from '../object.js';
import { defineResource, type Resource, type ResourceDefinition } from '../resource.js';

/** What a conversion has besides the spec or the status. */
export interface ConversionContext {
  /** The object's, to change in place. Keep here what the other version has no field for. */
  readonly annotations: Record<string, string>;
}

/** Both get an object as it is stored: without zod's defaults, and perhaps against its refinements. A throw fails every read of that kind. */
export interface Conversion<Own, Hub> {
  toHub: (own: Own, ctx: ConversionContext) => Hub;
  fromHub: (hub: Hub, ctx: ConversionContext) => Own;
}

/** For `defineVersion`. The hub gives the names, the description, and those of its rules and columns that name no spec. */
export type VersionDefinition<
  Spec extends z.ZodObject,
  HubSpec extends z.ZodObject,
  Status extends z.ZodObject,
  HubStatus,
> = Pick<
  ResourceDefinition<Spec, Status>,
  'version' | 'spec' | 'columns' | 'storeDefaults' | 'rules' | 'selectableFields' | 'scale'
> &
  NoInfer<Conversion<z.input<Spec>, z.input<HubSpec>>> & {
    description?: string;
    /** What kubectl prints for whoever uses this version. */
    deprecationWarning?: string;
    /** Only if it differs from the hub's. The SDK carries the conditions over. */
    status?: { schema: Status } & NoInfer<Conversion<Partial<z.infer<Status>>, Partial<HubStatus>>>;
  };

/** From `defineVersion`. It is a kind for the client and for caches, as the hub is. */
export interface Version<Spec extends z.ZodObject, Status> extends Resource<Spec, Status> {
  /** It keeps a plain resource from passing for a version. */
  readonly converts: true;
  /** @internal */
  readonly conversion: {
    hub: Kind<unknown>;
    spec: Conversion<unknown, unknown>;
    status?: Conversion<object, object>;
    deprecationWarning?: string;
  };
}

/** Defines another version of `hub`. Pass both to `defineVersions`. */
export function defineVersion<
  Spec extends z.ZodObject,
  HubSpec extends z.ZodObject,
  HubStatus,
  Status extends z.ZodObject = never,
>(
  hub: Resource<HubSpec, HubStatus>,
  { toHub, fromHub, status, deprecationWarning, ...own }: VersionDefinition<Spec, HubSpec, Status, HubStatus>,
): Version<Spec, [Status] extends [never] ? HubStatus : z.infer<Status>> {
  const { group, kind, plural, scope, shortNames, categories, description } = hub.definition;
  const names = { group, kind, plural, scope, shortNames, categories, description };
  // The API server checks a write only by the rules of the version that it is in.
  const isShared = (text: string): boolean => !(status ? /\.(spec|status)\b/ : /\.spec\b/).test(text);
  const { rules: hubRules = [], columns: hubColumns } = hub.definition;
  const unshared = hubRules.find(({ rule }) => !isShared(rule));
  if (unshared && !own.rules)
    throw new Error(
      `${kind} ${own.version} needs \`rules\`, as a write to it is not held to the hub's "${unshared.rule}". Restate that for its fields, or give [].`,
    );
  const rules = [...hubRules.filter(({ rule }) => isShared(rule)), ...(own.rules ?? [])];
  const columns = own.columns ?? hubColumns?.filter(({ jsonPath }) => isShared(jsonPath));
  const resource = defineResource({
    ...names,
    ...own,
    columns,
    rules: rules.length > 0 ? rules : undefined,
    status: status?.schema ?? hub.definition.status,
  });
  return {
    ...resource,
    converts: true,
    conversion: { hub, spec: { toHub, fromHub }, status, deprecationWarning },
  } as never;
}

type AnyResource = Resource<z.ZodObject, unknown>;

/** From `defineVersions`. As a kind, it names the stored version. */
export interface Versions extends Kind<unknown> {
  /** The hub comes first. */
  readonly all: readonly AnyResource[];
  /** The CRD of all versions. Without the address of an operator that converts them, it serves only the stored one. */
  crd(address?: WebhookAddress): CustomResourceDefinition;
  /** A copy of an object of any of the versions, in the version `to`. */
  convert<T extends KubeObject>(object: KubeObject, to: Kind<T>): T;
}

export const conversionPathOf = ({ plural, group }: Kind<unknown>): string => `/convert/${plural}.${group}`;

type Parts = KubeObject & { spec?: unknown; status?: Record<string, unknown> };

function step(
  object: Parts,
  version: AnyResource,
  direction: 'toHub' | 'fromHub',
  ctx: ConversionContext,
): Parts {
  const { conversion } = version as Partial<Version<z.ZodObject, unknown>>;
  if (!conversion) return object;
  const converted = { ...object, spec: conversion.spec[direction](object.spec, ctx) };
  if (!object.status || !conversion.status) return converted;
  const { conditions, observedGeneration, ...own } = object.status;
  return {
    ...converted,
    status: { ...conversion.status[direction](own, ctx), conditions, observedGeneration },
  };
}

/** Joins a hub and its other versions. `storage` is the version that etcd holds. Default: the hub. */
export function defineVersions({
  hub,
  others,
  storage = hub,
}: {
  hub: AnyResource;
  others: readonly Version<z.ZodObject, unknown>[];
  storage?: AnyResource;
}): Versions {
  const all = [hub, ...others];
  const stranger = others.find(({ conversion }) => conversion.hub !== hub);
  if (stranger)
    throw new Error(
      `${stranger.kind} ${stranger.version} converts to another hub. Define it on ${hub.kind} ${hub.version}.`,
    );
  if (new Set(all.map(({ version }) => version)).size < all.length)
    throw new Error(`${hub.kind} has a version twice. Give each a name of its own.`);
  if (!all.includes(storage))
    throw new Error(
      `${hub.kind} is stored as ${storage.version}, which is not among its versions. Add it to \`others\`.`,
    );
  const versionOf = (apiVersion: string | undefined): AnyResource => {
    const found = all.find((it) => it.apiVersion === apiVersion);
    if (!found)
      throw new Error(
        `${hub.kind} has no version ${apiVersion ?? ''}. Give one of ${all.map((it) => it.apiVersion).join(', ')}.`,
      );
    return found;
  };
  const { group, version, apiVersion, kind, plural, namespaced } = storage;
  return {
    ...{ group, version, apiVersion, kind, plural, namespaced, all },
    crd(address) {
      const crd = hub.crd();
      const versions = all.flatMap((it) => {
        const deprecationWarning = others.find((other) => other === it)?.conversion.deprecationWarning;
        const flags = { served: it === storage || address !== undefined, storage: it === storage };
        return it.crd().spec.versions.map((entry) => ({
          ...entry,
          ...flags,
          ...(deprecationWarning && { deprecated: true, deprecationWarning }),
        }));
      });
      const webhook = address && {
        conversionReviewVersions: ['v1'],
        clientConfig: clientConfigOf(address, conversionPathOf(hub)),
      };
      return {
        ...crd,
        spec: { ...crd.spec, versions, ...(webhook && { conversion: { strategy: 'Webhook', webhook } }) },
      };
    },
    convert<T extends KubeObject>(given: KubeObject, to: Kind<T>): T {
      const [from, wanted] = [versionOf(given.apiVersion), versionOf(to.apiVersion)];
      const object = structuredClone(given);
      if (from === wanted) return object as T;
      const ctx = { annotations: object.metadata.annotations ?? {} };
      const converted = step(step(object, from, 'toHub', ctx), wanted, 'fromHub', ctx);
      const annotations = Object.keys(ctx.annotations).length > 0 ? ctx.annotations : undefined;
      // As the API server would get it.
      return JSON.parse(
        JSON.stringify({
          ...converted,
          apiVersion: wanted.apiVersion,
          metadata: { ...object.metadata, annotations },
        }),
      ) as T;
    },
  };
}
