// How many pods with a security group of their own a type takes. EC2's API does not tell. These figures are at most
// those of aws/amazon-vpc-resource-controller-k8s in July 2026, and a real node's replaces them.

/** From so many CPUs on, so many branch interfaces. */
const bySize = [
  [64, 98],
  [16, 50],
  [8, 38],
  [4, 18],
  [2, 8],
  [0, 3],
] as const;

/** By family and size, the types that take fewer. */
const exceptions: Readonly<Record<string, Readonly<Record<string, number>>>> = {
  'c7i-flex': { '4xlarge': 34 },
  'c8i-flex': { '4xlarge': 34 },
  g4ad: { xlarge: 12, '2xlarge': 12, '4xlarge': 11, '8xlarge': 10, '16xlarge': 6 },
  g5: { xlarge: 4, '2xlarge': 17, '4xlarge': 34 },
  g6e: { '48xlarge': 82 },
  i3en: { large: 5, xlarge: 12, '2xlarge': 28 },
  i4i: { xlarge: 6, '2xlarge': 26 },
  i7ie: { '2xlarge': 27, '3xlarge': 27 },
  i8ge: { '2xlarge': 27, '3xlarge': 25 },
  'm7i-flex': { '4xlarge': 34 },
  m8azn: { '3xlarge': 34 },
  'm8i-flex': { '4xlarge': 34 },
  p4d: { '24xlarge': 62 },
  p4de: { '24xlarge': 62 },
  'r8i-flex': { '4xlarge': 34 },
  trn1: { '2xlarge': 17, '32xlarge': 82 },
  'u-3tb1': { '56xlarge': 6 },
  'u-6tb1': { '56xlarge': 0, '112xlarge': 0 },
  x2iedn: { xlarge: 11, '2xlarge': 27 },
};

export function podEnisOf(name: string, cpus: number): number {
  const [family = '', size = ''] = name.split('.');
  const counted = family.endsWith('-flex') ? cpus / 2 : cpus;
  return exceptions[family]?.[size] ?? bySize.find(([least]) => counted >= least)?.[1] ?? 0;
}
