// Keeps one comment with plan.md on the pull requests whose head is $HEAD_SHA. Needs Node.js 20 and no package.
/* global fetch, AbortSignal */
const marker = '<!-- poolwright-plan -->';
const { GITHUB_API_URL, GITHUB_REPOSITORY, GITHUB_TOKEN, HEAD_SHA, RUN_URL } = process.env;
const author = process.env.COMMENT_AUTHOR ?? 'github-actions[bot]';

async function call(method, path, body) {
  const response = await fetch(`${GITHUB_API_URL}/repos/${GITHUB_REPOSITORY}/${path}`, {
    method,
    headers: { authorization: `Bearer ${GITHUB_TOKEN}`, accept: 'application/vnd.github+json' },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(30_000),
  });
  if (!response.ok)
    throw new Error(`${method} ${path} answered ${response.status}; check the job's permissions`);
  return response.json();
}

async function list(path) {
  const all = [];
  for (let page = 1; ; page++) {
    const items = await call('GET', `${path}?per_page=100&page=${page}`);
    all.push(...items);
    if (items.length < 100) return all;
  }
}

async function main() {
  const { readFile } = await import('node:fs/promises');
  const plan = await readFile('plan.md', 'utf8').catch(() => '');
  // An earlier plan must not stand for a commit that has none.
  const text = plan.startsWith(marker) ? plan : `${marker}\n\n### No plan\n\nThe run's log says why.\n`;
  const body = `${text}\nPlanned at ${HEAD_SHA}. [The run](${RUN_URL}) has the whole plan as JSON.\n`;

  // By commit, since the event names no pull request for a fork. A run that a push has overtaken finds none.
  for (const { number } of (await list('pulls')).filter(({ head }) => head.sha === HEAD_SHA)) {
    const comments = await list(`issues/${number}/comments`);
    const own = comments.find((comment) => comment.user?.login === author && comment.body.startsWith(marker));
    if (own) await call('PATCH', `issues/comments/${own.id}`, { body });
    else await call('POST', `issues/${number}/comments`, { body });
  }
}

main().catch((error) => {
  console.error(`Cannot post the plan: ${error.message}`);
  process.exitCode = 1;
});
