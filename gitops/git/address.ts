// What users write as a URL or a ref, checked so that git can take it for nothing else.
import { isAbsolute } from 'node:path';
import { GitError, type Ref } from './git.js';

export interface Address {
  /** Holds no credentials, so it may stand in arguments and messages. */
  url: string;
  login?: { origin: string; username: string; password: string };
}

export function parseAddress(text: string, allowLocal: boolean): Address {
  const invalid = (why: string): GitError => new GitError('InvalidURL', `spec.url ${why}`);
  if (/\p{Cc}/u.test(text)) throw invalid('holds a control character; remove it');
  if (isAbsolute(text) || text.startsWith('file://')) {
    if (allowLocal) return { url: text };
    throw invalid("is a path on the operator's machine; use a remote URL, or run with --allow-local-git");
  }
  if (/^(\w[\w.-]*@)?\w[\w.-]*:[\w~/][^@\s]*$/.test(text) && !text.includes('://')) return { url: text };

  const url = URL.parse(text);
  const host = /^(\w[\w.-]*|\[[\da-f:.]+\])$/i;
  if (!url || !/^(https?|ssh|git):$/.test(url.protocol) || !host.test(url.hostname)) {
    throw invalid('is not a Git URL; write https://host/repo, ssh://user@host/repo or user@host:repo');
  }
  // A "/", "?" or "#" in a password ends the host early, and would leave the rest in messages.
  if (url.search || url.hash || url.pathname.includes('@')) {
    throw invalid('has a "?", "#" or "@" after the host; remove it, or percent-encode it');
  }
  if (!url.protocol.startsWith('http')) {
    if (url.password) throw invalid('has a password, which only HTTP and HTTPS take; remove it');
    if (!/^(\w[\w.-]*)?$/.test(url.username))
      throw invalid('has a user name that SSH cannot take; correct it');
    return { url: url.href };
  }
  if (!url.username && !url.password) return { url: url.href };
  const [username = '', password = ''] = [url.username, url.password].map((part) => {
    try {
      return decodeURIComponent(part);
    } catch {
      return part;
    }
  });
  if (/\p{Cc}/u.test(username + password))
    throw invalid('has a control character in its credentials; remove it');
  return { url: url.origin + url.pathname, login: { origin: url.origin, username, password } };
}

/** The same for the HTTPS and the SSH address of a repository, with any login. Nothing, for a bad URL. */
export function repositoryOf(text: string): string | undefined {
  try {
    return parseAddress(text, true)
      .url.replace(/^(\w+:\/\/)?([^@/]*@)?([^:/]*)(:\d+(?=\/))?:?\/*/, '$3/')
      .replace(/(\.git)?\/*$/, '');
  } catch {
    return undefined;
  }
}

export const isCommitId = (text: string): boolean => /^([\da-f]{40}|[\da-f]{64})$/.test(text);

/** The full name of a branch or tag, which cannot be read as an option, a pattern or a revision range. */
export function refName(ref: Exclude<Ref, { commit: string }>): string {
  const [prefix, name] = 'branch' in ref ? ['refs/heads/', ref.branch] : ['refs/tags/', ref.tag];
  if (/^$|^-|[\p{Cc} ~^:?*[\\]|\.\.|@\{|\/\/|(^|\/)\.|^\/|[/.]$|\.lock(\/|$)/u.test(name)) {
    throw new GitError('InvalidRef', `${JSON.stringify(name)} cannot name a branch or tag; correct spec.ref`);
  }
  return name.startsWith(prefix) ? name : prefix + name;
}
