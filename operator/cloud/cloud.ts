import type { Catalog, Offering, Taint, TemplateSpec } from '../../crds/index.js';

/** Image ids by architecture, and by variant where there is one: `amd64`, `amd64-nvidia`. */
export type Images = Readonly<Record<string, string>>;

/** What a template's selectors match today. */
export interface Network {
  readonly subnets: string[];
  readonly securityGroups: string[];
  /** No machine of the template can be launched in another. */
  readonly zones: string[];
}

export interface Machine {
  readonly providerID: string;
  /** The NodeClaim that it was launched for. */
  readonly claim: string;
  readonly offering: Offering;
  readonly launchedAt: number;
  /** `interrupted`: the cloud has given notice that it will take the machine back. */
  readonly state: 'running' | 'interrupted' | 'terminating';
}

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
}

export interface LaunchResult {
  /** Absent when every offering was sold out. */
  readonly machine?: Machine;
  /** Offerings that were tried and had no capacity, also when a later one had. */
  readonly soldOut: readonly Offering[];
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
  /** Throws TemplateRejected. */
  launch(request: LaunchRequest, signal: AbortSignal): Promise<LaunchResult>;
  /**
   * The claim's machine, or nothing once it is gone for good. A cloud that cannot be sure yet throws,
   * unless the caller is about to launch, as the token then guards against a second machine.
   */
  find(claim: string, signal: AbortSignal, purpose?: 'launch'): Promise<Machine | undefined>;
  list(signal: AbortSignal): Promise<Machine[]>;
  /** Starts to end the machine. Ending one that is gone is no error. */
  terminate(providerID: string, signal: AbortSignal): Promise<void>;
  /** Leaves the machine running and gives it up: no later answer includes it. Repeating this is no error. */
  release(providerID: string, signal: AbortSignal): Promise<void>;
  /** Replaces the user's tags on a running machine. */
  retag(providerID: string, tags: Readonly<Record<string, string>>, signal: AbortSignal): Promise<void>;
  /** The cloud's own standing work, for the leader to run until the signal fires. Never rejects. */
  run?(signal: AbortSignal): Promise<void>;
}
