// Follows one GitSource's repository. All that it remembers can be read again from Git after a restart.
import { posix } from 'node:path';
import { digest, parseDuration } from '../../crds/index.js';
import type { SourceSpec } from '../../crds/git-source.js';
import type { Clock, Context } from '../../operator/sdk/index.js';
import { repositoryOf } from '../git/address.js';
import { GitError, type Git, type Keys, type Ref, type Remote } from '../git/git.js';
import type { Renderer } from '../kustomize/index.js';
import { InputError, type Content } from '../load/index.js';
import { noContent, parseContent } from '../load/scan.js';
import { patchObjects } from '../patches/index.js';
import type { Refusal } from './changes.js';
import type { Rules } from './rules.js';
import { readSecret } from './secrets.js';
import { digestOf } from './wanted.js';

/** What a source reads of a commit. */
export interface Target {
  path: string;
  /** Whether the path is rendered as an overlay. */
  kustomize: boolean;
}

/** All that decides which objects are applied. `patches` is a digest, and absent when there are none. */
export interface Origin extends Target {
  commit: string;
  patches: string | undefined;
}

export interface Revision extends Origin {
  /** A digest of the keys that its signature was found good against. */
  trust: string | undefined;
  content: Content | Refusal | 'NoSuchPath';
}

export interface FollowerOptions {
  git: Git;
  renderer: Renderer;
  rules: Rules;
  /** Names the cache. */
  key: string;
  namespace: string;
  clock: Clock;
}

/** What makes the remote worth asking before the interval is over, once it changes. */
export interface Request {
  generation: number | undefined;
  annotation: string | undefined;
}

interface Poll extends Request {
  /** Polls are counted as they start. */
  number: number;
  due: number;
  failures: number;
  head: Revision | GitError;
}

export type Call = Pick<Context, 'client' | 'signal'>;

function refOf({ branch = 'main', tag, commit }: SourceSpec['ref']): Ref {
  return commit !== undefined ? { commit } : tag !== undefined ? { tag } : { branch };
}

export const refText = ({ ref }: SourceSpec): string => Object.entries(refOf(ref)).flat().join(' ');
export const targetOf = ({ path, kustomize }: SourceSpec): Target => ({
  path: posix.join('.', path, '.'),
  kustomize: kustomize !== undefined,
});

export const longestTimeout = 3_600_000;

/** Where a source reads. A new token in the URL, or SSH in place of HTTPS, is no other place. */
export const locationOf = (url: string, { path, kustomize }: Target): string =>
  digest([repositoryOf(url), path, ...(kustomize ? ['kustomize'] : [])], 12);

/** A commit that lacks the path declares nothing. */
export const manifestsOf = ({ content }: Revision): Content | Refusal =>
  content === 'NoSuchPath' ? noContent : content;

const patchesOf = ({ patches }: SourceSpec): string | undefined =>
  patches.length > 0 ? digestOf(patches) : undefined;

const isFrom = (
  revision: Revision | undefined,
  { commit, path, kustomize, patches }: Origin,
): revision is Revision =>
  revision?.commit === commit &&
  revision.path === path &&
  revision.kustomize === kustomize &&
  revision.patches === patches;

const isUnverified = (content: Revision['content']): boolean =>
  typeof content === 'object' && 'reason' in content && content.reason === 'Unverified';

export class Follower {
  /** What the API server said of the head. It is asked again after the next poll. */
  rejection: Refusal | undefined;
  /** The object whose write was last refused after its dry run had passed. */
  refused: string | undefined;
  /** The commit that hand edits are undone to while Git is being asked. Nothing, while a newer one may be half applied. */
  inForce: Revision | undefined;
  /** When the remote last gave its head, whatever that commit held. */
  fetchedAt: number | undefined;

  readonly #options: FollowerOptions;
  readonly #onPoll: () => void;
  #poll: Poll | undefined;
  #started = 0;
  /** The number of a poll that another source waits for. */
  #awaited = 0;
  /** Other sources' paths, by commit and path. It is emptied when the head moves. */
  readonly #beside = new Map<string, Revision['content']>();
  #head: Revision | undefined;
  #good: Revision | undefined;
  /** The last good commit as one poll found it. It is looked up once in each. */
  #held: { poll: object | undefined; origin: string; revision: Revision | undefined } | undefined;

  constructor(options: FollowerOptions, onPoll: () => void) {
    this.#options = options;
    this.#onPoll = onPoll;
  }

  get lastPoll(): Readonly<Poll> | undefined {
    return this.#poll;
  }

  /** Has the next call of `head` ask the remote, and gives the number that its poll will have. */
  pollSoon(): number {
    return (this.#awaited = this.#started + 1);
  }

  /** Milliseconds until the remote is asked again. */
  get wait(): number {
    return Math.max(0, (this.#poll?.due ?? 0) - this.#options.clock.now());
  }

  /** What the ref names. Asks the remote only when the interval is over or `request` has changed. */
  async head(spec: SourceSpec, request: Request, call: Call): Promise<Revision | GitError> {
    const last = this.#poll;
    const isCurrent =
      last && last.generation === request.generation && last.annotation === request.annotation;
    if (isCurrent && last.number >= this.#awaited && this.wait > 0) return last.head;
    const number = ++this.#started;
    const { git, clock } = this.#options;
    let head: Revision | GitError;
    try {
      const signers = await this.#secret(spec.verify?.secretRef, call);
      const remote = await this.#remote(spec, call);
      const commit = await git.resolve(remote, call.signal);
      if (commit !== this.#head?.commit) this.#beside.clear();
      const origin = { commit, ...targetOf(spec), patches: patchesOf(spec) };
      head = this.#head = await this.#read(spec, origin, { remote, signers }, call.signal);
      this.fetchedAt = clock.now();
    } catch (error) {
      if (!(error instanceof GitError)) throw error;
      head = error;
    }
    const failures = head instanceof GitError ? (this.#poll?.failures ?? 0) + 1 : 0;
    const interval = Math.max(1000, parseDuration(spec.interval));
    const delay = failures > 0 ? Math.min(interval, 2500 * 2 ** failures) : interval;
    this.#poll = { ...request, number, due: clock.now() + delay, failures, head };
    this.rejection = undefined;
    this.#onPoll();
    return head;
  }

  /** What another path of a commit holds, without patches. */
  async contentAt(
    spec: SourceSpec,
    commit: string,
    target: Target,
    call: Call,
  ): Promise<Revision['content'] | GitError> {
    const key = JSON.stringify([commit, target]);
    try {
      const content =
        this.#beside.get(key) ??
        (await this.#content([], { commit, ...target }, await this.#remote(spec, call), call.signal));
      this.#beside.set(key, content);
      return content;
    } catch (error) {
      if (!(error instanceof GitError)) throw error;
      return error;
    }
  }

  applied(revision: Revision): void {
    this.inForce = this.#good = revision;
  }

  /**
   * The last applied commit, exactly as it was applied, if memory, the cache or the remote still has it.
   * It is refused once its signer is no longer trusted.
   */
  async lastGood(spec: SourceSpec, origin: Origin, call: Call): Promise<Revision | undefined> {
    const id = JSON.stringify(origin);
    if (this.#held && this.#held.poll === this.#poll && this.#held.origin === id) return this.#held.revision;
    const remembered = isFrom(this.#good, origin) ? this.#good : undefined;
    const revision = await this.#recall(spec, origin, remembered, call).catch((error: unknown) => {
      if (!(error instanceof GitError)) throw error;
      return remembered;
    });
    this.#held = { poll: this.#poll, origin: id, revision };
    return revision;
  }

  async #recall(
    spec: SourceSpec,
    origin: Origin,
    remembered: Revision | undefined,
    call: Call,
  ): Promise<Revision | undefined> {
    // Newer patches on an older commit would be a mixture that nobody asked for.
    if (!remembered && origin.patches !== patchesOf(spec)) return undefined;
    const signers = await this.#secret(spec.verify?.secretRef, call);
    const remote = await this.#remote(spec, call);
    const revision = await this.#read(spec, origin, { remote, signers }, call.signal);
    if (!signers || revision.trust) this.#good = revision;
    return revision;
  }

  async #secret(ref: { name: string } | undefined, { client }: Call): Promise<Keys | undefined> {
    return ref && readSecret(client, this.#options.namespace, ref.name);
  }

  async #remote({ url, ref, secretRef, timeout }: SourceSpec, call: Call): Promise<Remote> {
    return {
      key: this.#options.key,
      url,
      ref: refOf(ref),
      credentials: await this.#secret(secretRef, call),
      ...(timeout !== undefined && {
        timeout: Math.min(longestTimeout, Math.max(1000, parseDuration(timeout))),
      }),
    };
  }

  /** No file of a commit is parsed before its signature has been checked. */
  async #read(
    spec: SourceSpec,
    origin: Origin,
    { remote, signers }: { remote: Remote; signers: Keys | undefined },
    signal: AbortSignal,
  ): Promise<Revision> {
    const trust = signers && digestOf(signers.data);
    const known = [this.#good, this.#head].filter((it) => isFrom(it, origin));
    if (signers && !known.some((it) => it.trust === trust)) {
      const message = await this.#options.git.distrust(remote, origin.commit, signers, signal);
      if (message !== undefined)
        return { ...origin, trust: undefined, content: { reason: 'Unverified', message } };
    }
    const read = known.find(({ content }) => !isUnverified(content));
    return {
      ...origin,
      trust,
      content: read?.content ?? (await this.#content(spec.patches, origin, remote, signal)),
    };
  }

  async #content(
    patches: SourceSpec['patches'],
    origin: Omit<Origin, 'patches'>,
    remote: Remote,
    signal: AbortSignal,
  ): Promise<Revision['content']> {
    let reason: Refusal['reason'] = 'InvalidManifests';
    try {
      const manifests = await this.#load(origin, remote, signal);
      if (!manifests) return 'NoSuchPath';
      reason = 'PatchFailed';
      const { rules } = this.#options;
      const objects = patchObjects(manifests.objects, patches, { kinds: rules.manifests });
      reason = 'InvalidManifests';
      const problems = rules.check(objects);
      if (problems.length > 0) throw new InputError(problems);
      return { ...manifests, objects };
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      return { reason, message: error.message };
    }
  }

  async #load(
    { commit, path, kustomize }: Omit<Origin, 'patches'>,
    remote: Remote,
    signal: AbortSignal,
  ): Promise<Content | undefined> {
    const { git, renderer, rules } = this.#options;
    if (kustomize) {
      const overlay = await git.readOverlay(remote, commit, path, signal);
      return overlay && renderer.render(overlay, { timeout: remote.timeout ?? 60_000, signal });
    }
    const files = await git.read(remote, commit, path, signal);
    return files && parseContent(files, rules.manifests);
  }
}
