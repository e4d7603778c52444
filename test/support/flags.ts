import { InvalidArgumentError } from 'commander';

/** A parser for a flag of a long run. */
export const atLeast = (least: number) => (text: string) => {
  if (!/^[0-9]{1,9}$/.test(text) || Number(text) < least)
    throw new InvalidArgumentError(`Give a whole number of at least ${least}.`);
  return Number(text);
};
