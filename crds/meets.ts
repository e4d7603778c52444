// Whether a label's value meets a requirement.

const integer = (text: string | undefined): number =>
  text !== undefined && /^[+-]?[0-9]+$/.test(text) ? Number(text) : NaN;

export function meets(
  { operator, values }: { readonly operator: string; readonly values: readonly string[] },
  value: string | undefined,
): boolean {
  switch (operator) {
    case 'In':
      return value !== undefined && values.includes(value);
    case 'NotIn':
      return value === undefined || !values.includes(value);
    case 'Exists':
      return value !== undefined;
    case 'DoesNotExist':
      return value === undefined;
    case 'Gt':
      return integer(value) > integer(values[0]);
    case 'Lt':
      return integer(value) < integer(values[0]);
    case 'Gte':
      return integer(value) >= integer(values[0]);
    case 'Lte':
      return integer(value) <= integer(values[0]);
    default:
      return false;
  }
}
