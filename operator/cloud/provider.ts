// What the command line knows of a cloud. providers.ts lists those that exist.
import type { Blueprint, Catalog, TemplateSpec } from '../../crds/index.js';
import type { Client, Kind, Logger, PolicyRule } from '../sdk/index.js';
import type { Cloud, Images, LaunchRequest, TemplateRejected } from './cloud.js';

/** Imports a part when a command needs it. */
type Lazy<T> = () => Promise<T>;

/** Every command loads every provider, even `--help`, so a provider's module imports only types at its top. */
export interface Provider<C extends Connection = Connection> {
  /** The value of `--cloud`, and of the chart's `cloud`. */
  readonly name: string;
  readonly flags: Flags;
  /** Asks nothing of the cloud yet. */
  connect(settings: Settings): Promise<C>;
  /** Must not load the cloud's SDK, as `validate` runs without an account. */
  readonly checkTemplate?: Lazy<TemplateCheck>;
  /** Whether `plan` runs that check too. It may if the operator refuses all that the check does. */
  readonly checksPlans?: boolean;
  /** Absent on a cloud that needs no account. */
  readonly doctor?: Lazy<Doctor<C>>;
  /** What its `Cloud` does in the cluster. Any controller may call it, so none declares this. */
  readonly permissions?: Lazy<Permissions>;
  readonly requires?: Lazy<RequiredKind>;
}

export interface Flags {
  /** What `--cluster-name` means on this cloud. With this, the flag has no default. */
  readonly clusterName?: string;
  /** Optional flags of each command that takes `--cloud`, which are refused with any other cloud. */
  readonly own?: readonly Flag[];
}

/** A flag of a provider's own. */
export interface Flag {
  /** Such as `--interruption-queue`. No two providers may share one. */
  readonly name: string;
  /** What the help calls its value. */
  readonly value: string;
  readonly help: string;
}

/** What the command line gives a provider. */
export interface Settings {
  readonly clusterName: string;
  readonly log: Logger;
  /** In place of the cloud's own. */
  readonly catalog?: Catalog;
  /** The values of the provider's own flags, by `Flag.name`. */
  readonly flags: Readonly<Record<string, string | undefined>>;
}

export interface Connection {
  /** The client comes late because the operator's own is the one that stops writing when the Lease is lost. */
  cloud(client: Client, namespace: string): Cloud;
  /** What the cloud sells, which takes no cluster to tell. */
  catalog(signal: AbortSignal): Promise<Catalog>;
  close(): void;
}

/**
 * Throws TemplateRejected for what the cloud is sure to refuse, alone or under a pool's labels and taints.
 * It is given every template, and passes those that are written for another cloud. It returns what is only doubtful.
 */
export type TemplateCheck = (
  template: TemplateSpec,
  pool?: Omit<Blueprint, 'template'>,
) => readonly TemplateRejected[];

/** The checks of `doctor` beyond those that every `Cloud` can answer, in the order in which they run. */
export interface Doctor<C> {
  /** For errors that do not say what to do themselves. The first that matches holds. */
  readonly remedies: readonly (readonly [RegExp, string])[];
  /** Says what the credentials reach. If it throws, nothing more is asked of the cloud. */
  credentials(examination: Examination<C>): Promise<string>;
  account(examination: Examination<C>): Promise<void>;
  template(examination: Examination<C>, template: ExaminedTemplate): Promise<void>;
}

export interface Examination<C> {
  readonly connection: C;
  readonly client: Client;
  readonly settings: Settings;
  /** The operator's ServiceAccount, as the API server knows it. */
  readonly account: { readonly user: string; readonly groups: readonly string[] };
  readonly signal: AbortSignal;
  /** Prints what `work` returns or throws, and tells whether it passed. A `note` is for what cannot be told for sure. */
  readonly check: (
    subject: string,
    work: () => Promise<string | { readonly note: string }>,
  ) => Promise<boolean>;
}

export interface ExaminedTemplate {
  readonly name: string;
  readonly spec: TemplateSpec;
  /** Absent when they could not be resolved. */
  readonly images?: Images;
  /** Its pools. Empty if its images or its network could not be resolved. */
  readonly pools: readonly ExaminedPool[];
}

export interface ExaminedPool {
  readonly name: string;
  readonly allowsSpot: boolean;
  /** What its first node would be launched with. Absent if it can launch none. */
  readonly request?: LaunchRequest;
}

export type Rule = PolicyRule & { resourceNames?: string[] };

export interface Permissions {
  readonly cluster: Rule[];
  /** In the operator's namespace. */
  readonly namespace: Rule[];
  /** In the namespace of the cloud's own objects, which may lie in another cluster. */
  readonly machines?: Rule[];
}

/** A kind that the cluster must serve before the operator starts. */
export interface RequiredKind {
  readonly kind: Kind<unknown>;
  /** Completes "The cluster lacks". */
  readonly what: string;
  readonly remedy: string;
}
