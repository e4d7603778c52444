// The followers of all GitSources, through which one source learns what the others declare before it prunes.
import type { SourceSpec } from '../../crds/git-source.js';
import type { DeepReadonly, ObjectOf } from '../../operator/sdk/index.js';
import { repositoryOf } from '../git/address.js';
import { GitError } from '../git/git.js';
import { declarationsOf, digestOfSkipped, titleOf } from '../load/index.js';
import { Follower, refText, targetOf, type Call, type FollowerOptions, type Revision } from './follower.js';
import type { OtherSource } from './inventory.js';
import type { GitSourceResource } from './source.js';

export type GitSource = ObjectOf<GitSourceResource>;
export type Source = DeepReadonly<GitSource>;
export type CheckedSource = DeepReadonly<Omit<GitSource, 'spec'> & { spec: SourceSpec }>;

export const keyOf = ({ metadata }: Pick<Source, 'metadata'>): string => metadata.uid ?? metadata.name;

/** `pending` means that an answer is on its way. */
export type Answer = OtherSource & { pending?: boolean };

const nothingFrom = (name: string): OtherSource => ({ name, declared: new Set<string>(), skipped: [] });

/** A missing path is most likely mistyped, unless it `mayBeMissing`. */
function answerFrom(
  name: string,
  content: Revision['content'] | GitError,
  mayBeMissing: boolean,
): OtherSource {
  const unreadable = (reason: string): OtherSource => ({
    ...nothingFrom(name),
    unknown: `cannot be read (${reason})`,
  });
  if (content === 'NoSuchPath') return mayBeMissing ? nothingFrom(name) : unreadable('PathNotFound');
  if ('reason' in content) return unreadable(content.reason);
  return { name, declared: new Set(declarationsOf(content.objects).map(titleOf)), skipped: content.skipped };
}

export class Followers {
  readonly #options: Omit<FollowerOptions, 'key'>;
  readonly #trigger: (name: string) => void;
  readonly #followers = new Map<string, Follower>();
  /** By asking source: the head that it asks about, and for each other source the first poll that came after it. */
  readonly #asked = new Map<string, { name: string; head: string; polls: Map<string, number> }>();
  #turn: Promise<unknown> = Promise.resolve();

  /** `trigger` has a source reconciled. */
  constructor(options: Omit<FollowerOptions, 'key'>, trigger: (name: string) => void) {
    this.#options = options;
    this.#trigger = trigger;
  }

  of(source: Pick<Source, 'metadata'>): Follower {
    const key = keyOf(source);
    const follower =
      this.#followers.get(key) ?? new Follower({ ...this.#options, key }, () => this.#polled(key));
    this.#followers.set(key, follower);
    return follower;
  }

  forget(source: Pick<Source, 'metadata'>): void {
    this.#followers.delete(keyOf(source));
    this.#asked.delete(keyOf(source));
  }

  /** Sources write one at a time, so that each sees what the one before it took. */
  inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#turn.then(work);
    this.#turn = result.catch(() => undefined);
    return result;
  }

  /**
   * What each of `others` declares. A read from before `source` saw its head could miss a file that has just moved,
   * so each is made to poll once more, and `source` is reconciled when it has. Nothing here waits for that.
   */
  async ask(source: CheckedSource, head: Revision, others: readonly Source[], call: Call): Promise<Answer[]> {
    const id = JSON.stringify([head.commit, source.metadata.generation]);
    const before = this.#asked.get(keyOf(source));
    const polls = before?.head === id ? before.polls : new Map<string, number>();
    this.#asked.set(keyOf(source), { name: source.metadata.name, head: id, polls });

    const answers: Answer[] = [];
    for (const other of others) {
      const { name } = other.metadata;
      const spec = this.#options.rules.source.spec.safeParse(other.spec).data;
      if (spec && !spec.suspend && !polls.has(keyOf(other))) {
        polls.set(keyOf(other), this.of(other).pollSoon());
        this.#trigger(name);
      }
      const here = spec && (await this.#answerInOwnCommit(source, head, { name, spec }, call));
      if (here && refText(spec) === refText(source.spec)) {
        answers.push(here);
      } else {
        const own = this.#ownAnswer(other, spec, polls.get(keyOf(other)));
        const declared = new Set([...own.declared, ...(here?.declared ?? [])]);
        const skipped = [...own.skipped, ...(here?.skipped ?? [])];
        answers.push({ ...here, ...own, declared, skipped });
      }
    }
    // A commit can move a file along with the GitSource that is to read it, which a person applies later.
    for (const { object } of head.content !== 'NoSuchPath' && 'sources' in head.content
      ? head.content.sources
      : []) {
      const [name, spec] = [object.metadata.name, this.#options.rules.source.spec.parse(object.spec)];
      const here = await this.#answerInOwnCommit(source, head, { name, spec }, call);
      if (here) answers.push({ ...nothingFrom(name), declared: here.declared });
    }
    return answers;
  }

  /** Within one repository our own commit shows a move, even to a source that is suspended or is at an older tag. */
  async #answerInOwnCommit(
    source: CheckedSource,
    head: Revision,
    { name, spec }: { name: string; spec: SourceSpec },
    call: Call,
  ): Promise<OtherSource | undefined> {
    if (repositoryOf(spec.url) !== repositoryOf(source.spec.url)) return undefined;
    const mayBeMissing = spec.allowEmpty || refText(spec) !== refText(source.spec);
    const at = async (commit: string): Promise<OtherSource> =>
      answerFrom(
        name,
        await this.of(source).contentAt(source.spec, commit, targetOf(spec), call),
        mayBeMissing,
      );
    const now = await at(head.commit);
    const unread = now.skipped.filter(({ category }) => category !== 'foreign');
    if (unread.length === 0) return now;
    const last = source.status?.lastAppliedCommit;
    const before = new Set(last === undefined ? [] : (await at(last)).skipped.map(digestOfSkipped));
    // Its names are from its own root, and must not be taken for ours.
    const newlySkipped = unread
      .filter((it) => !before.has(digestOfSkipped(it)))
      .map((it) => ({ ...it, name: `../${it.file}` }));
    return { ...now, newlySkipped };
  }

  #ownAnswer(other: Source, spec: SourceSpec | undefined, firstPoll = Infinity): Answer {
    const { name, generation } = other.metadata;
    const nothing = nothingFrom(name);
    if (!spec) return { ...nothing, unknown: 'is not valid' };
    if (spec.suspend) return { ...nothing, unknown: 'is suspended' };
    const poll = this.of(other).lastPoll;
    if (!poll || poll.number < firstPoll || poll.generation !== generation)
      return { ...nothing, unknown: 'is still being read', pending: true };
    return answerFrom(name, poll.head instanceof GitError ? poll.head : poll.head.content, spec.allowEmpty);
  }

  #polled(key: string): void {
    for (const { name, polls } of this.#asked.values()) if (polls.has(key)) this.#trigger(name);
  }
}
