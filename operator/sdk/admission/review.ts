// From an AdmissionReview to its answer.
import { isDeepStrictEqual } from 'node:util';
import type { Context } from '../context.js';
import type { DeepReadonly, Kind, KubeObject, ObjectMeta } from '../object.js';
import { specProblem } from '../spec.js';

export type Operation = 'CREATE' | 'UPDATE' | 'DELETE';

/** A webhook must change nothing but its answer, as the write may yet be refused. So its client only reads. */
export interface AdmissionContext<T> extends Omit<Context, 'event'> {
  readonly operation: Operation;
  /** The object as it is stored, unless it is being created. */
  readonly old: DeepReadonly<T> | undefined;
  readonly user: { readonly username: string; readonly groups: readonly string[] };
  /** Adds a line that kubectl prints, whatever the answer. */
  readonly warn: (message: string) => void;
}

export interface WebhookOptions<T> {
  /** Lower-case letters, digits and dashes. */
  name: string;
  for: Kind<T>;
  /** Default: `CREATE` and `UPDATE`. */
  operations?: readonly Operation[];
  /** What the API server does while it cannot reach the operator. Default: `Fail`. */
  failurePolicy?: 'Fail' | 'Ignore';
  /** Only objects with these labels are sent. */
  objectLabels?: Readonly<Record<string, string>>;
  /** Only objects in namespaces with these labels are sent. */
  namespaceLabels?: Readonly<Record<string, string>>;
}

// eslint-disable-next-line @typescript-eslint/no-invalid-void-type -- a function with no `return` must qualify
type Objection = string | void;

/** For `operator.validate`. */
export interface ValidatorOptions<T> extends WebhookOptions<T> {
  /**
   * Returns why the write is refused, or nothing. For a kind from `defineResource`, a spec that its schema refuses
   * never gets this far, so without `check` the webhook enforces just the schema's refinements.
   */
  check?: (
    object: DeepReadonly<NoInfer<T>>,
    ctx: AdmissionContext<NoInfer<T>>,
  ) => Objection | Promise<Objection>;
}

/** An object that may have only a `generateName` so far. */
export type Unnamed<T> = Omit<T, 'metadata'> & { metadata: Omit<ObjectMeta, 'name'> & { name?: string } };

/** For `operator.mutate`. */
export interface MutatorOptions<T> extends WebhookOptions<T> {
  /** Changes `draft` in place. It may be called again on its own result. The user is shown what it throws. */
  change: (draft: NoInfer<Unnamed<T>>, ctx: AdmissionContext<NoInfer<T>>) => void | Promise<void>;
}

export type Webhook =
  ({ type: 'validate' } & ValidatorOptions<KubeObject>) | ({ type: 'mutate' } & MutatorOptions<KubeObject>);

export interface AdmissionRequest {
  uid: string;
  operation: Operation;
  object?: KubeObject | null;
  oldObject?: KubeObject | null;
  userInfo?: { username?: string; groups?: string[] };
}

export interface AdmissionResponse {
  allowed: boolean;
  status?: { code: number; message: string };
  warnings?: string[];
  patchType?: 'JSONPatch';
  patch?: string;
}

/**
 * Whether an update changes nothing but these finalizers and their annotations. The operator's own webhooks let that
 * pass, or an object that they now refuse could be neither deleted nor migrated.
 */
function isBookkeeping({ object, oldObject }: AdmissionRequest, finalizers: readonly string[]): boolean {
  const rest = ({ metadata, ...body }: KubeObject): object => ({
    ...body,
    ...{
      metadata: {
        ...metadata,
        managedFields: undefined,
        generation: undefined,
        finalizers: undefined,
        annotations: undefined,
      },
    },
    finalizers: metadata.finalizers?.filter((it) => !finalizers.includes(it)) ?? [],
    annotations: new Map(
      Object.entries(metadata.annotations ?? {}).filter(([key]) => !finalizers.includes(key)),
    ),
  });
  return Boolean(object && oldObject && isDeepStrictEqual(rest(object), rest(oldObject)));
}

/**
 * The answer of a webhook that has thrown, by its failurePolicy. A mutator has no other way to say what is wrong. A
 * validator has, so its error is unforeseen, and may quote what the user must not see.
 */
export function failure({ type, name, failurePolicy }: Webhook, cause: string): AdmissionResponse {
  const message = `The webhook ${name} failed${type === 'mutate' ? `: ${cause}` : ". The operator's log has the cause."}`;
  return failurePolicy === 'Ignore'
    ? { allowed: true, warnings: [message] }
    : { allowed: false, status: { code: 500, message } };
}

/** `finalizers` are the operator's own. */
export async function review(
  webhook: Webhook,
  request: AdmissionRequest,
  finalizers: readonly string[],
  base: Omit<Context, 'event'>,
): Promise<AdmissionResponse> {
  const { operation, userInfo: { username = '', groups = [] } = {} } = request;
  const old = request.oldObject ?? undefined;
  const object = request.object ?? old;
  if (!object) throw new Error('The request holds no object.');
  if (isBookkeeping(request, finalizers)) return { allowed: true };
  const warnings: string[] = [];
  const ctx = {
    ...base,
    operation,
    old,
    user: { username, groups },
    warn: (line: string) => warnings.push(line),
  };

  if (webhook.type === 'validate') {
    const objection = newSpecProblem(webhook.for, object, old) ?? (await webhook.check?.(object, ctx));
    return typeof objection === 'string'
      ? { allowed: false, status: { code: 422, message: objection }, warnings }
      : { allowed: true, warnings };
  }
  const draft = structuredClone(object);
  await webhook.change(draft, ctx);
  const { default: jsonPatch } = await import('fast-json-patch');
  const patch = jsonPatch.compare(object, JSON.parse(JSON.stringify(draft)) as object);
  if (patch.length === 0) return { allowed: true, warnings };
  return {
    allowed: true,
    warnings,
    patchType: 'JSONPatch',
    patch: Buffer.from(JSON.stringify(patch)).toString('base64'),
  };
}

/** A spec that is stored already is let through, or its object could never lose a finalizer. */
function newSpecProblem(kind: Kind, object: KubeObject, old: KubeObject | undefined): string | undefined {
  const specOf = (it: KubeObject): string => JSON.stringify((it as { spec?: unknown }).spec);
  return old && specOf(old) === specOf(object) ? undefined : specProblem(kind, object);
}
