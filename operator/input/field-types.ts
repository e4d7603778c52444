// Checks the types of the fields that snapshot/ copies without parsing. An API server has validated them, but a file
// may hold anything. A wrong type would fail in the planner or, worse, give a pod that silently matches nothing.
import { pathText, valueAt } from '../../gitops/load/issues.js';
import { quote } from '../../gitops/load/problem.js';
import type { Fields } from '../../gitops/load/values.js';
import { snapshotKindOf } from '../snapshot/kinds/index.js';
import { Malformed } from './malformed.js';

const typeNames: Readonly<Record<string, string>> = {
  string: 'text',
  array: 'a list',
  object: 'a map',
  record: 'a map',
  int: 'a whole number',
};

/** Throws a Malformed for the first field of the wrong type. */
export function checkFieldTypes(object: Fields, types = snapshotKindOf(object)?.check): void {
  const issue = types?.safeParse(object).error?.issues[0];
  if (!issue) return;
  const [field, value] = [pathText(issue.path), valueAt(object, issue.path)];
  if (value === undefined) throw new Malformed(`${field} is missing`, 'add it');
  if (issue.code !== 'invalid_type') throw new Malformed(`${field} is not valid`, issue.message);
  const needsQuotes = issue.expected === 'string' && typeof value !== 'object';
  throw new Malformed(
    `${field} must be ${typeNames[issue.expected] ?? `a ${issue.expected}`}, not ${quote(value)}`,
    needsQuotes ? 'put it in quotes' : 'write it as kubectl get prints it',
  );
}
