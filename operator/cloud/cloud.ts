import type { Catalog, Exclusion, Offering, Reservation, Taint, TemplateSpec } from '../../crds/index.js';

/**
 * Image ids by architecture, and by variant where there is one: `amd64`, `amd64-nvidia`. Where the template decides which
 * instance types exist, they are by `imageKeyOf(type)` instead, and the template launches no other type of the catalog.
 */
export type Images = Readonly<Record<string, string>>;

/** What a template's selectors match today. */
export interface Network {
  readonly subnets?: string[];
  readonly securityGroups?: string[];
  /** No machine of the template can be launched in another. */
  readonly zones?: string[];
  readonly shiftedZones?: string[];
  readonly exclusions?: Exclusion[];
  /** Absent for a template that selects none. */
  readonly reservations?: Reservation[];
  /** Each is a cause and a next step, joined by a semicolon. */
  readonly warnings?: string[];
  /** As `warnings`, for what the template selects and cannot use. These make it Degraded. */
  readonly faults?: string[];
}

/** Names a machine. A cloud that gives the id at the launch may go by that, and then has no machine without one. */
export interface MachineRef {
  /** The NodeClaim that it was launched for. */
  readonly claim: string;
  /** Its Node's `spec.providerID`. Some clouds learn it only minutes after the launch. */
  readonly providerID?: string;
}

/** One machine, as the cloud knows it. */
export interface Machine extends MachineRef {
  readonly offering: Offering;
  /** The id of the reservation that it runs in. When that ends, the machine may run on as on-demand. */
  readonly reservation?: string;
  /** In milliseconds since 1970. */
  readonly launchedAt: number;
  /** It is `provisioning` until it has an id, and `interrupted` once the cloud has given notice that it takes it back. */
  readonly state: 'provisioning' | 'running' | 'interrupted' | 'terminating';
  /** While it is provisioning, what the cloud says of it. */
  readonly message?: string;
}

/** What to launch, for one NodeClaim. */
export interface LaunchRequest {
  readonly claim: string;
  /** A repeated token launches nothing new. */
  readonly token: string;
  /** Best first. */
  readonly offerings: readonly Offering[];
  readonly template: TemplateSpec;
  readonly images: Images;
  /** What the kubelet registers with, besides the labels that follow from the offering. */
  readonly labels: Readonly<Record<string, string>>;
  readonly taints: readonly Taint[];
  /** The resources that its planned pods ask for. A machine gets some devices only for those. */
  readonly resources?: readonly string[];
}

/** What a launch came to. */
export interface LaunchResult {
  /** Absent when every offering was sold out. */
  readonly machine?: Machine;
  /** Offerings that were tried and had no capacity, also when a later one had. */
  readonly soldOut: readonly Offering[];
  /** What else cannot be had, and for how many milliseconds. Absent if there is nothing. */
  readonly exclusions?: readonly (Exclusion & { readonly lastsMs: number })[];
}

/** What became of a machine that the cloud no longer finds for its claim. */
export type Fate =
  /** `message` is the cloud's reason. `isCloudFault` says that no template could have avoided it. */
  | { readonly type: 'ended'; readonly message: string; readonly isCloudFault: boolean }
  /** It runs, and has lost the marks that made it ours. `message` says so, with the next step. */
  | { readonly type: 'unmarked'; readonly message: string }
  /** It runs and is ours after all, as when its marks have just been put back. */
  | { readonly type: 'running' };

/** The cloud would not build the template on these offerings, and may on others. */
export class OfferingsRefused extends Error {
  override readonly name = 'OfferingsRefused';
}

/** A field of a template's spec, such as `['disks', 0]`. */
export type FieldPath = readonly (string | number)[];

/** The template cannot work on this cloud as it is written, so trying again will not help. */
export class TemplateRejected extends Error {
  override readonly name = 'TemplateRejected';
  /** What is wrong: the message without the fix. */
  readonly problem: string;
  /** The field to correct. Empty when no one field is at fault. */
  readonly path: FieldPath;
  /** The next step, in lower case and with no full stop. Absent when none is known. */
  readonly fix?: string;

  constructor(problem: string, { path = [], fix }: { path?: FieldPath; fix?: string } = {}) {
    super(fix ? `${problem}. ${fix.charAt(0).toUpperCase()}${fix.slice(1)}.` : problem);
    this.problem = problem;
    this.path = path;
    this.fix = fix;
  }
}

/** What a cloud's standing work may ask of the operator. */
export interface OperatorLink {
  /** Has the catalog read and every template resolved now, and not in some minutes. */
  refresh(): void;
  /** Those that any revision or template names. */
  imagesInUse(): Set<string>;
}

/**
 * Where machines come from. An instance sees the machines of one cluster only.
 * A failed or partial answer is always an error, never an empty result.
 */
export interface Cloud {
  catalog(signal: AbortSignal): Promise<Catalog>;
  /** The images that the template names today. Throws TemplateRejected. */
  resolve(template: TemplateSpec, signal: AbortSignal): Promise<Images>;
  /** Absent on a cloud where every template reaches every zone. Throws TemplateRejected. */
  network?(template: TemplateSpec, signal: AbortSignal): Promise<Network>;
  /** Throws TemplateRejected or OfferingsRefused. */
  launch(request: LaunchRequest, signal: AbortSignal): Promise<LaunchResult>;
  /**
   * The claim's machine, or nothing once it is gone for good. A cloud that cannot be sure yet throws,
   * unless the caller is about to launch, as the token then guards against a second machine.
   */
  find(claim: string, signal: AbortSignal, purpose?: 'launch'): Promise<Machine | undefined>;
  /** For a `poll`, which comes every few seconds, the answer may be up to half a minute old. */
  list(signal: AbortSignal, purpose?: 'poll'): Promise<Machine[]>;
  /** Asks for the machine by its id alone. Nothing, if the cloud has no word of it. */
  fateOf?(providerID: string, signal: AbortSignal): Promise<Fate | undefined>;
  /** Starts to end the machine. Ending one that is gone is no error. */
  terminate(machine: MachineRef, signal: AbortSignal): Promise<void>;
  /** Leaves the machine running and gives it up: no later answer includes it. Repeating this is no error. */
  release(machine: MachineRef, signal: AbortSignal): Promise<void>;
  /** Replaces the user's tags on a running machine. Absent on a cloud that has none. */
  retag?(providerID: string, tags: Readonly<Record<string, string>>, signal: AbortSignal): Promise<void>;
  /** The cloud's own standing work, for the leader to run until the signal fires. Never rejects. */
  run?(signal: AbortSignal, operator: OperatorLink): Promise<void>;
}
