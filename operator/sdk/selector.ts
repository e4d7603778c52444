// The server filters lists and watches. This does the same for the operator's own writes, which a cache sees first.
import type { Selection } from './client-types.js';
import type { DeepReadonly, KubeObject } from './object.js';

type Test = (object: DeepReadonly<KubeObject>) => boolean;

const labelValue = /^([a-z\d]([\w.-]{0,61}[a-z\d])?)?$/i;
const labelPrefix = /^(?=.{1,253}\/)[a-z\d]([a-z\d-]*[a-z\d])?(\.[a-z\d]([a-z\d-]*[a-z\d])?)*\//;

function labelTest(term: string): Test {
  const match = /^(!)?\s*([\w./-]+)\s*(?:(==?|!=|[<>])\s*([\w.-]*)|\s(in|notin)\s*\(([^()]*)\))?$/.exec(term);
  const [, not, key = '', sign, operand = '', word, list] = match ?? [];
  const values = list?.split(',').map((value) => value.trim()) ?? [operand];
  const operator = sign ?? word;
  const name = key.replace(labelPrefix, '');
  const isValid =
    name !== '' &&
    [name, ...values].every((text) => labelValue.test(text)) &&
    !(not && operator) &&
    ((sign !== '<' && sign !== '>') || /^\d+$/.test(operand));
  if (!isValid)
    throw new Error(
      `${JSON.stringify(term)} is not a label selector. Write it like app=web, !canary or tier in (a,b).`,
    );
  return ({ metadata: { labels = {} } }) => {
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    if (!operator) return (value === undefined) === Boolean(not);
    if (operator === '>') return Number(value) > Number(operand);
    if (operator === '<') return Number(value) < Number(operand);
    return (value !== undefined && values.includes(value)) !== (operator === '!=' || operator === 'notin');
  };
}

function fieldTest(term: string): Test {
  const match = /^([\w.]+)\s*(==?|!=)\s*(.*)$/.exec(term);
  if (!match) throw new Error(`"${term}" is not a field selector. Write it like status.phase!=Failed.`);
  const [, field = '', operator, wanted] = match;
  const steps = field.split('.');
  return (object) => {
    const value = steps.reduce<unknown>(
      (at, step) => (at as Record<string, unknown> | undefined)?.[step],
      object,
    );
    // JSON leaves out the zero value of a string, a boolean and a number alike.
    const equal =
      value === undefined
        ? wanted === '' || wanted === 'false' || wanted === '0'
        : (value as { toString(): string }).toString() === wanted;
    return equal !== (operator === '!=');
  };
}

function terms(selector = ''): string[] {
  return selector.trim() ? selector.split(/,(?![^(]*\))/).map((term) => term.trim()) : [];
}

/** Whether an object is selected, as the server would judge. Throws at once on a malformed selector. */
export function selects({ namespace, labelSelector, fieldSelector }: Selection): Test {
  const tests = [
    ...terms(labelSelector).map(labelTest),
    ...terms(fieldSelector).filter(Boolean).map(fieldTest),
  ];
  if (namespace) tests.push(({ metadata }) => (metadata.namespace ?? namespace) === namespace);
  return (object) => tests.every((test) => test(object));
}
