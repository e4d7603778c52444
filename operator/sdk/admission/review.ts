// From an AdmissionReview to its answer.
import type { Context } from '../context.js';
import type { DeepReadonly, Kind, KubeObject } from '../object.js';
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

/** For `operator.mutate`. */
export interface MutatorOptions<T> extends WebhookOptions<T> {
  /** Changes `draft` in place. It may be called again on its own result. */
  change: (draft: NoInfer<T>, ctx: AdmissionContext<NoInfer<T>>) => void | Promise<void>;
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

export async function review(
  webhook: Webhook,
  request: AdmissionRequest,
  base: Omit<Context, 'event'>,
): Promise<AdmissionResponse> {
  const { operation, userInfo: { username = '', groups = [] } = {} } = request;
  const old = request.oldObject ?? undefined;
  const object = request.object ?? old;
  if (!object) throw new Error('The request holds no object.');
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
