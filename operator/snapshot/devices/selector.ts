// A device selector. Any tenant can write one, so its cost is bounded before it runs, and nothing that it does is thrown.
import { serialize, type ASTNode, type ParseResult } from '@marcbachmann/cel-js';
import { memo, sum } from '../collections.js';
import { celEnvironment, linearMatches, patternOf, variablesOf } from './cel-environment.js';
import type { Device } from './device.js';

/** Whether the device is selected, or else why the selector failed on it. */
export type Selected = boolean | string;

export interface DeviceSelector {
  readonly expression: string;
  /** Why it is not evaluated at all. It then selects nothing. */
  readonly fault?: string;
  test(device: Device): Selected;
}

/** As in the API server. */
const longestExpression = 10 * 1024;
/** In steps for one device. A selector for a model and a size takes about 30. */
const mostCost = 5000;
/** A device has no more attributes. */
const mostAttributes = 32;
const comprehensions = ['all', 'exists', 'exists_one', 'map', 'filter'];

const isNode = (value: unknown): value is ASTNode =>
  typeof value === 'object' && value !== null && 'op' in value;
const childrenOf = ({ args }: ASTNode): ASTNode[] => [args].flat(3).filter(isNode);
const isId = (node: ASTNode, name: string): boolean => node.op === 'id' && node.args === name;
const nameOf = (node: ASTNode | undefined): string => (node?.op === 'id' ? node.args : '');

/** Bounds both the steps and the size of the result. A variable costs as much as what it stands for, so no doubling goes unseen. */
function costOf(node: ASTNode, bound: ReadonlyMap<string, number>): number {
  const within = (nodes: readonly ASTNode[], scope = bound): number => sum(nodes, (it) => costOf(it, scope));
  if (node.op === 'id') return bound.get(node.args) ?? 1;
  if (node.op === 'value') return 1 + (typeof node.args === 'string' ? node.args.length / 16 : 0);
  if (node.op !== 'rcall') return 1 + within(childrenOf(node));
  const [name, receiver, [first, ...rest]] = node.args;
  const own = costOf(receiver, bound);
  if (name === 'bind') {
    const value = within(rest.slice(0, 1));
    return value + within(rest.slice(1), new Map(bound).set(nameOf(first), value));
  }
  if (comprehensions.includes(name)) {
    const items = receiver.op === 'list' ? receiver.args.length : Math.max(mostAttributes, own);
    return (
      own +
      items *
        within(
          rest,
          new Map(bound).set(nameOf(first), receiver.op === 'list' ? own / Math.max(1, items) : own),
        )
    );
  }
  const given = within(node.args[2]);
  if (name === 'join') return mostAttributes * own * (1 + given);
  if (name !== 'matches') return 1 + own + given;
  if (first?.op !== 'value' || typeof first.args !== 'string')
    throw new Error('its pattern is not a literal');
  // A counted repetition makes a long program of a short pattern, so it is refused before it is compiled.
  const repeats = sum(first.args.matchAll(/\{(?:\d*,)?(\d+),?\}/g), ([, count]) => Number(count));
  return repeats > mostCost ? repeats : own * patternOf(first.args).programSize();
}

const make = (op: string, args: unknown): ASTNode => ({ op, args }) as ASTNode;

/** The same expression, in the terms in which the library agrees with Kubernetes. */
function translated(node: ASTNode): ASTNode {
  const each = (value: unknown): unknown =>
    Array.isArray(value) ? value.map(each) : isNode(value) ? translated(value) : value;
  if (node.op === 'value') return node;
  if (node.op === 'rcall' && node.args[0] === 'matches')
    return make('rcall', each([linearMatches, ...node.args.slice(1)]));
  const [field] = node.op === 'call' && node.args[0] === 'has' ? node.args[1] : [];
  if (field?.op === '.') return make('rcall', ['hasValue', make('.?', each(field.args)), []]);
  // An unknown domain is an empty map.
  const isDomains = (it: ASTNode): boolean =>
    it.op === '.' && isId(it.args[0], 'device') && it.args[1] !== 'driver';
  if ((node.op === '[]' || node.op === '.') && isDomains(node.args[0]))
    return make('rcall', [
      'orValue',
      make(node.op === '.' ? '.?' : '[?]', each(node.args)),
      [make('call', ['dyn', [make('map', [])]])],
    ]);
  const same = make(node.op, each(node.args));
  // The library prints `a - (b - c)` without its brackets. A call with no name keeps them.
  return /^([-+*/%]|[=!<>]=?|in)$/.test(node.op) ? make('call', ['', [same]]) : same;
}

const summaryOf = (error: unknown): string => (error as Error).message.replace(/\n[^]*/, '').slice(0, 200);

function compile(expression: string): ParseResult {
  if (expression.length > longestExpression) throw new Error('it is too long');
  const { ast } = celEnvironment().parse(expression);
  if (costOf(ast, new Map()) > mostCost) throw new Error('it is too costly');
  const program = celEnvironment().parse(serialize(translated(ast)));
  const { error } = program.check();
  if (error) throw error;
  return program;
}

function selectorOf(expression: string): DeviceSelector {
  let program: ParseResult;
  try {
    program = compile(expression);
  } catch (error) {
    return { expression, fault: summaryOf(error), test: () => false };
  }
  const evaluate = (device: Device): Selected => {
    try {
      const result: unknown = program(variablesOf(device));
      return typeof result === 'boolean' ? result : 'it gives neither true nor false';
    } catch (error) {
      return summaryOf(error);
    }
  };
  const known = new WeakMap<Device, Selected>();
  return { expression, test: (device) => memo(known, device, () => evaluate(device)) };
}

const selectors = new Map<string, DeviceSelector>();

export function deviceSelector(expression: string): DeviceSelector {
  if (selectors.size >= 5000) selectors.clear();
  return memo(selectors, expression, () => selectorOf(expression));
}

/** The first answer that is not `true`, in the order in which the scheduler asks. */
export function selectedBy(expressions: readonly string[], device: Device): Selected {
  for (const expression of expressions) {
    const selected = deviceSelector(expression).test(device);
    if (selected !== true) return selected;
  }
  return true;
}

export const expressionsOf = (
  selectors: readonly { readonly cel?: { readonly expression: string } }[] = [],
): string[] => selectors.flatMap(({ cel }) => cel?.expression ?? []);
