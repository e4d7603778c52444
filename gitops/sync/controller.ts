import { Gauge } from 'prom-client';
import { again, messageOf, Secret, type Operator } from '../../operator/sdk/index.js';
import { createGitCache, type GitCacheOptions } from '../git/cache.js';
import type { Git } from '../git/git.js';
import { Renderer } from '../kustomize/index.js';
import { serveWebhook, type WebhookAddress } from '../webhook/server.js';
import { longestTimeout } from './follower.js';
import { Followers, keyOf, type Source } from './followers.js';
import type { Live } from './ownership.js';
import { SourceChanged, Sync, versionOf, type Cluster } from './reconcile.js';
import { isOptional, kindOf, prefixOf, type Rules } from './rules.js';

export interface SyncSettings extends GitCacheOptions {
  /** Default: real git, with bare caches under `cacheDir`. */
  git?: Git;
  /** The only namespace whose Secrets are read. */
  namespace: string;
  /** Where to receive webhooks. Default: nowhere. */
  webhook?: WebhookAddress;
}

/** Keeps the cluster's objects as each GitSource's repository has them. */
export function addSync(operator: Operator, rules: Rules, options: SyncSettings): void {
  const { clock } = operator;
  const { git = createGitCache({ now: () => clock.now(), ...options }), namespace, webhook } = options;
  const GitSource = rules.source;
  const sources = operator.cache(GitSource);
  // The default transform would drop the field managers, which tell of Argo CD.
  const whole = { transform: (object: unknown) => object as Live };
  const caches = GitSource.kinds.map((kind) =>
    operator.cache(kindOf(rules, kind), { ...whole, optional: isOptional(rules, kind) }),
  );

  const renderer = new Renderer(options.cacheDir, rules.manifests);
  const followers = new Followers({ git, renderer, rules, namespace, clock }, (name) =>
    controller.trigger(name),
  );
  // There is no finalizer: a deleted source leaves its objects, and its cache is all there is to clear.
  const release = (source: Pick<Source, 'metadata'>): void => {
    followers.forget(source);
    git.forget(keyOf(source)).catch((error: unknown) => {
      operator.log.warn(
        { source: source.metadata.name, error: String(error) },
        'Could not remove a Git cache',
      );
    });
  };
  /** By source, what ends its running sync. */
  const running = new Map<string, AbortController>();
  sources.onChange((before, after) => {
    if (before && versionOf(before) !== versionOf(after))
      running.get(keyOf(before))?.abort(new SourceChanged());
    if (before && !after) release(before);
  });

  // Sources that were deleted while the operator was down.
  operator.task(() =>
    git
      .keepOnly(() => sources.list().map(keyOf))
      .catch((error: unknown) =>
        operator.log.warn({ error: messageOf(error) }, 'Could not clear old Git caches'),
      ),
  );

  new Gauge({
    name: `${prefixOf(rules).replaceAll('-', '_').replace(/^\d/, '_$&')}_git_last_fetch_timestamp_seconds`,
    help: "When a GitSource's remote last answered, or 0 if it has not since the start. Absent while suspended, and on a standby.",
    labelNames: ['source'],
    registers: [operator.metrics],
    collect() {
      this.reset();
      if (!operator.leading) return;
      for (const source of sources.list()) {
        const fetchedAt = followers.of(source).fetchedAt ?? 0;
        if (!source.spec.suspend) this.set({ source: source.metadata.name }, fetchedAt / 1000);
      }
    },
  });

  if (webhook) {
    const { client, log } = operator;
    operator.task(
      (signal) => serveWebhook({ address: webhook, rules, namespace, client, clock, log }, signal),
      {
        everyReplica: true,
        writes: [{ kind: GitSource, verbs: ['get', 'patch'] }],
      },
    );
  }

  const controller = operator.controller({
    name: 'git-sync',
    for: GitSource,
    concurrency: 8,
    // Resolving, then verifying, reading and rendering the head and the last good commit, each have a deadline of their own.
    timeout: 8 * longestTimeout,
    writes: [
      ...GitSource.kinds.map((kind) => ({ kind, verbs: ['create', 'patch', 'delete'] as const })),
      { kind: Secret, namespace, verbs: ['get'] },
    ],
    async reconcile(source, ctx) {
      const { name, uid, deletionTimestamp } = source.metadata;
      if (deletionTimestamp) return undefined;
      const edited = new AbortController();
      running.set(keyOf(source), edited);
      const signal = AbortSignal.any([ctx.signal, edited.signal]);
      const observe = (): Cluster => ({
        live: caches.flatMap((cache) => ctx.list(cache)),
        sources: ctx.list(sources),
      });
      try {
        return await new Sync({ source, ctx, followers, clock, rules, signal, observe }).run();
      } catch (error) {
        if (!(error instanceof SourceChanged)) throw error;
        // Sooner, once the cache shows the change.
        return again(1000);
      } finally {
        running.delete(keyOf(source));
        // A fetch that was under way when the source went has made the cache again.
        if (sources.get(name)?.metadata.uid !== uid) release(source);
      }
    },
  });
}
