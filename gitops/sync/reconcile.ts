// One sync of one GitSource: apply the head if all of it is good, and otherwise hold the last good commit.
import { isDeepStrictEqual } from 'node:util';
import {
  hasCode,
  progressing,
  ready,
  stalled,
  type Clock,
  type Outcome,
  type ReconcileContext,
} from '../../operator/sdk/index.js';
import { GitError } from '../git/git.js';
import { declarationsOf, entryOf, printable, titleOf } from '../load/index.js';
import { dryRun, prune, putBack, write, type CheckedWrite } from './apply.js';
import { decideChanges, decideRepairs, type Changes, type Observed, type Refusal } from './changes.js';
import { locationOf, manifestsOf, refText, type Call, type Follower, type Revision } from './follower.js';
import {
  keyOf,
  type Answer,
  type CheckedSource,
  type Followers,
  type GitSource,
  type Source,
} from './followers.js';
import { entriesOf, storedEntries, withEntries, type Entry } from './inventory.js';
import type { Live } from './ownership.js';
import { isOptional, kindOf, type Rules } from './rules.js';
import { appliedStatus, lacksFiles, storedStatus, withFiles, type Status } from './status.js';

export interface Cluster {
  live: readonly Live[];
  sources: readonly Source[];
}

export interface SyncOptions {
  source: CheckedSource;
  ctx: ReconcileContext<GitSource>;
  followers: Followers;
  clock: Clock;
  rules: Rules;
  /** Fires when `ctx.signal` does, and when the source is edited or deleted. */
  signal: AbortSignal;
  /** The cluster, as the caches have it. */
  observe: () => Cluster;
}

/** A GitSource was edited, made or deleted during the sync, whose decisions no longer stand. */
export class SourceChanged extends Error {}

const short = (commit: string): string => commit.slice(0, 12);

/** Differs between any two specs that a source has had, and between a source and its successor. */
export const versionOf = (source: Pick<Source, 'metadata'> | undefined): string | undefined =>
  source && `${keyOf(source)}/${source.metadata.generation ?? 0}`;

/** Conditions and events have a size limit, and the first problems are enough to start on. */
function firstLines(message: string): string {
  const lines = message.split('\n').map((line) => line.slice(0, 1500));
  return [...lines.slice(0, 20), ...(lines.length > 20 ? [`and ${lines.length - 20} more`] : [])].join('\n');
}

export class Sync {
  readonly #options: SyncOptions;
  readonly #source: CheckedSource;
  readonly #ctx: ReconcileContext<GitSource>;
  readonly #follower: Follower;
  readonly #call: Call;
  /** What the outcome will store. */
  #status: Status;

  constructor(options: SyncOptions) {
    this.#options = options;
    this.#source = options.source;
    this.#ctx = options.ctx;
    this.#follower = options.followers.of(options.source);
    this.#call = { client: options.ctx.client, signal: options.signal };
    this.#status = storedStatus(options.source, options.rules.manifests.keys.request);
  }

  /** Gives no outcome while it waits for another source to be read, which then has it run again. */
  async run(): Promise<Outcome<Status> | undefined> {
    const { spec, metadata } = this.#source;
    if (spec.suspend) {
      // What is edited by hand meanwhile is most likely in the next commit too.
      this.#follower.inForce = undefined;
      const message = 'Nothing is synced until spec.suspend is unset.';
      return ready({ reason: 'Suspended', message, status: this.#status });
    }
    const request = { generation: metadata.generation, annotation: this.#status.lastHandledSyncRequest };
    const head = await this.#whileRepairing(this.#follower.head(spec, request, this.#call));
    if (head instanceof GitError) return this.#fail(head.reason, head.message);
    if (lacksFiles(this.#source, this.#status)) await this.#recoverFiles();
    this.#status = { ...this.#status, lastAttemptedCommit: head.commit };

    const refuse = ({ reason, message }: Refusal): Promise<Outcome<Status>> =>
      this.#fail(reason, `Commit ${short(head.commit)} is not applied: ${firstLines(message)}`);
    const manifests = manifestsOf(head);
    if ('reason' in manifests) return refuse(manifests);
    if (this.#follower.rejection) return refuse(this.#follower.rejection);

    const cluster = this.#options.observe();
    const others = await this.#whileRepairing(
      this.#askOthers(head, new Set(declarationsOf(manifests.objects).map(titleOf)), cluster),
    );
    const location = locationOf(spec.url, head);
    const { lastAppliedLocation, lastAppliedRef, lastAppliedSkipped = [] } = this.#status;
    const wasHere = lastAppliedLocation === location && lastAppliedRef === refText(spec);
    this.#follower.inForce = undefined;
    const changes = await this.#carryOut(head.commit, cluster, (observed) =>
      decideChanges({
        ...observed,
        prune: spec.prune,
        allowEmpty: spec.allowEmpty,
        commit: head.commit,
        location,
        manifests,
        missingPath: head.content === 'NoSuchPath' ? { path: head.path, wasHere } : undefined,
        skippedBefore: lastAppliedSkipped,
        others,
      }),
    );
    if ('reason' in changes) {
      if (changes.reason === 'Rejected') this.#follower.rejection = changes;
      // The answer may be that what is missing has moved to another source.
      if (changes.reason === this.#options.rules.missingReason && others.some(({ pending }) => pending))
        return undefined;
      if (changes.handedOver?.length) await this.#record(changes.handedOver);
      return refuse(changes);
    }

    this.#follower.applied(head);
    const status = { ...this.#status, ...appliedStatus(this.#source, head, manifests, changes.inventory) };
    const report = { status, after: this.#follower.wait };
    const { waits, notes } = changes;
    const summary = `Applied commit ${short(head.commit)}${manifests.sources.length > 0 ? ', apart from its GitSources' : ''}.`;
    const message = firstLines([summary, ...waits, ...notes].join('\n'));
    if (changes.inventory.some(({ state }) => state === 'Kept')) this.#warn('Kept', message);
    if (waits.length === 0) return ready({ ...report, reason: 'Synced', message });
    return progressing('WaitingForDeletion', message, report);
  }

  /** Other sources matter only if this one drops an object, or wants one that another may just have dropped. */
  async #askOthers(head: Revision, wanted: ReadonlySet<string>, { sources }: Cluster): Promise<Answer[]> {
    const others = sources.filter((it) => keyOf(it) !== keyOf(this.#source));
    const isWanted = (entry: Entry): boolean => wanted.has(titleOf(entry));
    const drops = entriesOf(this.#status).some((entry) => entry.state !== 'Kept' && !isWanted(entry));
    const takes = others.some(({ status }) => status?.inventory?.some(isWanted));
    return drops || takes ? this.#options.followers.ask(this.#source, head, others, this.#call) : [];
  }

  #observed({ live, sources }: Cluster): Observed {
    const source = this.#source.metadata.name;
    const inventories = new Map(
      sources.map(({ metadata, status }) => [metadata.name, status?.inventory ?? []]),
    );
    return {
      rules: this.#options.rules,
      source,
      live,
      inventories: inventories.set(source, entriesOf(this.#status)),
    };
  }

  /**
   * Decides from the caches, which costs nothing while all is in place. If there is something to do, it decides again
   * from the API server, in its turn among the sources, as a cache may not show a new owner or source yet.
   */
  async #carryOut(
    commit: string,
    cached: Cluster,
    decide: (observed: Observed) => Changes | Refusal,
  ): Promise<Changes | Refusal> {
    const first = decide(this.#observed(cached));
    if ('reason' in first || first.writes.length + first.deletions.length === 0) return first;
    return this.#options.followers.inTurn(async () => {
      const { client } = this.#ctx;
      const { rules } = this.#options;
      let live: Live[] = [];
      for (const kind of rules.source.kinds)
        try {
          live = live.concat(await client.list(kindOf(rules, kind), { namespace: rules.onlyNamespace }));
        } catch (error) {
          if (!isOptional(rules, kind) || !(hasCode(error, 404) || hasCode(error, 403))) throw error;
        }
      const sources = await client.list(rules.source);
      if (!isDeepStrictEqual(new Set(sources.map(versionOf)), new Set(cached.sources.map(versionOf))))
        throw new SourceChanged();
      const changes = decide(this.#observed({ live, sources }));
      if ('reason' in changes) return changes;
      return (await this.#write(commit, changes)) ?? this.#prune(commit, changes);
    });
  }

  /** If the API server refuses a write, in the dry run or in earnest, the objects end as they were. */
  async #write(commit: string, changes: Changes): Promise<Refusal | undefined> {
    const { client } = this.#ctx;
    const { rules } = this.#options;
    const checked = await dryRun(client, rules, changes.writes);
    if ('reason' in checked) return checked;
    // An object enters the inventory before it exists, so that a crash cannot leave one unaccounted for.
    await this.#record(changes.entering);

    // What was refused last time goes first, or each new try would change the others and change them back.
    const title = ({ object }: CheckedWrite): string => titleOf(entryOf(object));
    const isRefused = (it: CheckedWrite): number => Number(title(it) === this.#follower.refused);
    const attempted: CheckedWrite[] = [];
    for (const next of checked.toSorted((a, b) => isRefused(b) - isRefused(a))) {
      await this.#checkUnchanged();
      attempted.push(next);
      const refusal = await write(client, rules, next);
      if (refusal) {
        this.#follower.refused = title(next);
        // A repair has only a hand edit to go back to.
        const left = changes.isRepair ? [] : await putBack(client, rules, attempted);
        return { ...refusal, message: [refusal.message, ...left].join('\n') };
      }
      if (isRefused(next)) this.#follower.refused = undefined;
      this.#note(next.successor ? 'Restored' : 'Applied', title(next), commit);
    }
    return undefined;
  }

  /** A deletion that the API server refuses is added to the waits. */
  async #prune(commit: string, changes: Changes): Promise<Changes> {
    const waits = [...changes.waits];
    for (const entry of changes.deletions) {
      await this.#checkUnchanged();
      const pruned = await prune(this.#ctx.client, this.#options.rules, entry, this.#source.metadata.name);
      if (pruned === true) this.#note('Pruned', titleOf(entry), commit);
      else if (pruned) waits.push(printable(`The API server refuses that: ${pruned.refused}`));
    }
    return { ...changes, waits };
  }

  /** Asks the API server, as the cache may not show `suspend` yet. */
  async #checkUnchanged(): Promise<void> {
    const current = await this.#ctx.client.get(this.#options.rules.source, this.#source.metadata.name);
    if (versionOf(current) !== versionOf(this.#source)) throw new SourceChanged();
  }

  async #record(entries: readonly Entry[]): Promise<void> {
    if (entries.length === 0) return;
    const stored = storedEntries(withEntries(entriesOf(this.#status), entries));
    this.#status = { ...this.#status, ...stored };
    await this.#ctx.writeStatus(stored);
  }

  async #lastGood(): Promise<Revision | undefined> {
    const { spec } = this.#source;
    const {
      lastAppliedCommit: commit,
      lastAppliedPath: path = spec.path,
      lastAppliedKustomize: kustomize = false,
      lastAppliedPatches: patches,
    } = this.#status;
    return commit === undefined
      ? undefined
      : this.#follower.lastGood(spec, { commit, path, kustomize, patches }, this.#call);
  }

  async #recoverFiles(): Promise<void> {
    const good = await this.#lastGood();
    const manifests = good && manifestsOf(good);
    if (good && manifests && !('reason' in manifests))
      this.#status = withFiles(this.#source, this.#status, good, manifests);
  }

  /** Undoes hand edits to the commit in force. It deletes nothing. Returns whether the objects now match it. */
  async #repair(): Promise<boolean> {
    const good = this.#follower.inForce;
    const manifests = good && manifestsOf(good);
    if (!manifests || 'reason' in manifests) return false;
    const { commit } = good;
    const result = await this.#carryOut(commit, this.#options.observe(), (observed) =>
      decideRepairs({ ...observed, commit, manifests }),
    );
    return !('reason' in result);
  }

  /** Waits for Git, and repairs each second meanwhile. It never returns first, as calls for one source must not overlap. */
  async #whileRepairing<T>(work: Promise<T>): Promise<T> {
    const ended = new AbortController();
    const end = (): void => ended.abort();
    work.then(end, end);
    try {
      // One that is refused would be refused each second.
      do await this.#options.clock.sleep(1000, ended.signal);
      while (await this.#repair());
    } catch {
      // Git has answered, or the repair failed. The sync that follows makes it again, and reports.
    }
    return work;
  }

  /** Holds the last good commit while the head cannot be applied. Returns a line for the condition. */
  async #holdLastGood(): Promise<string> {
    const commit = this.#status.lastAppliedCommit;
    if (commit === undefined) return 'Nothing has been applied.';
    this.#follower.inForce = await this.#lastGood();
    return (await this.#repair())
      ? `Commit ${short(commit)} stays in force.`
      : `The objects of commit ${short(commit)} are left as they are.`;
  }

  async #fail(reason: string, cause: string): Promise<Outcome<Status>> {
    const message = `${cause}\n${await this.#holdLastGood()}`;
    this.#warn(reason, message);
    // An outage ends by itself, and a Secret may be applied after its source. The rest waits for a person.
    const mayPass = ['FetchFailed', 'RenderFailed', 'SecretNotFound'].includes(reason);
    return (mayPass ? progressing : stalled)(reason, message, {
      status: this.#status,
      after: this.#follower.wait,
    });
  }

  /** Once for each message. */
  #warn(reason: string, message: string): void {
    if (this.#source.status?.conditions?.find(({ type }) => type === 'Ready')?.message === message) return;
    this.#ctx.log.warn({ reason, message }, reason === 'Kept' ? 'Objects are kept' : 'Sync failed');
    this.#ctx.event(this.#source, { type: 'Warning', reason, message });
  }

  #note(reason: string, title: string, commit: string): void {
    this.#ctx.log.info({ commit, target: title }, reason);
    const message = `${reason} ${title} at commit ${short(commit)}`;
    this.#ctx.event(this.#source, { type: 'Normal', reason, message });
  }
}
