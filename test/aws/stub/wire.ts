// AWS's protocols, as far as the SDK's clients need them: query with XML for EC2 and IAM, and JSON for the rest.
export class Refusal extends Error {
  constructor(
    readonly code: string,
    readonly status = 400,
    message = 'refused',
  ) {
    super(message);
  }
}

export const refuse = (code: string, message?: string, status = 400): never => {
  throw new Refusal(code, status, message);
};

const xml = (value, item: string): string =>
  Array.isArray(value)
    ? value.map((each) => `<${item}>${xml(each, item)}</${item}>`).join('')
    : typeof value === 'object'
      ? Object.entries(value)
          .map(([key, each]) => (each === undefined ? '' : `<${key}>${xml(each, item)}</${key}>`))
          .join('')
      : String(value).replaceAll('&', '&amp;').replaceAll('<', '&lt;');

/** `A.1.B=x` as `{A: [{B: 'x'}]}`. */
function unflatten(body: string) {
  const root = {};
  for (const [name, value] of new URLSearchParams(body)) {
    const path = name.split('.').map((key) => (/^\d+$/.test(key) ? Number(key) - 1 : key));
    let at = root;
    path.forEach((key, depth) => {
      at = at[key] ??= depth === path.length - 1 ? value : typeof path[depth + 1] === 'number' ? [] : {};
    });
  }
  return root as Record<string, never>;
}

const json = {
  result: (output) => JSON.stringify(output),
  error: ({ code, message }: Refusal) => JSON.stringify({ __type: code, message }),
};

/** The action and its input, and how to write the answer. */
export function readCall(path: string, target: string | undefined, body: string) {
  const [, collection, name, , principalArn] = path.split('/').map(decodeURIComponent);
  if (target) return { action: target.split('.').at(-1)!, input: JSON.parse(body || '{}'), ...json };
  if (collection === 'managedresources') return { action: 'GetManagedResource', input: { name }, ...json };
  if (collection === 'clusters')
    return {
      action: principalArn ? 'DescribeAccessEntry' : 'DescribeCluster',
      input: { name, principalArn },
      ...json,
    };
  const input = unflatten(body);
  const action: string = input.Action;
  const isIam = input.Version === '2010-05-08';
  return {
    action,
    input,
    result: (output) =>
      xml(
        { [`${action}Response`]: isIam ? { [`${action}Result`]: output } : output },
        isIam ? 'member' : 'item',
      ),
    error: ({ code: Code, message: Message }: Refusal) =>
      xml(
        isIam
          ? { ErrorResponse: { Error: { Code, Message } } }
          : { Response: { Errors: { Error: { Code, Message } } } },
        '',
      ),
  };
}

export const tagsOf = (list = []) => Object.fromEntries(list.map(({ Key, Value }) => [Key, Value]));

/** `fields` gives what each filter besides a tag's compares. As on EC2, any other filter is refused. */
export function filtered(items, { Filter = [] }, fields: Record<string, (item) => unknown>) {
  if (Filter.flatMap(({ Value }) => Value).length > 200)
    refuse('FilterLimitExceeded', 'The maximum number of filter values specified on a single call is 200');
  const tests = Filter.map(({ Name, Value }) => {
    const read = Name.startsWith('tag:') ? (item) => item.tags?.[Name.slice(4)] : fields[Name];
    if (!read) refuse('InvalidParameterValue', `The filter '${Name}' is invalid`);
    const pattern = new RegExp(
      `^(${Value.map((it) => it.replace(/[^\w*]/g, '\\$&').replaceAll('*', '.*')).join('|')})$`,
    );
    return (item) => [read(item) ?? []].flat().some((value) => pattern.test(value));
  });
  return items.filter((item) => tests.every((test) => test(item)));
}
