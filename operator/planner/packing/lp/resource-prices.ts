const tolerance = 1e-9;

/**
 * The price of each resource that gives the best lower bound on the cost of the `total` of requests: the largest
 * `total · y` such that no node is worth more than it costs. It is the dual of covering the demand
 * with fractions of nodes. There are only a few resources, so a dense simplex takes microseconds.
 */
export function resourcePrices(
  total: Float64Array,
  nodes: readonly { readonly room: Float64Array; readonly price: number }[],
): Float64Array {
  const size = total.length;
  const width = size + 1;
  // A row says: slack = the node's price − Σ share × the resource's price. Measuring in shares of the demand keeps the numbers near 1.
  const table = new Float64Array((nodes.length + 1) * width);
  const objective = nodes.length * width;
  nodes.forEach(({ room, price }, row) => {
    for (let d = 0; d < size; d++) {
      const share = total[d]! > 0 ? Math.min(1, Math.max(0, room[d]!) / total[d]!) : 0;
      table[row * width + d] = share;
      if (share > 0) table[objective + d] = -1;
    }
    table[row * width + size] = price;
  });
  const ofColumn = Array.from(total.keys());
  const ofRow = new Int32Array(nodes.length).fill(-1);

  for (let step = 0; step < 40 * size; step++) {
    let column = 0;
    for (let d = 1; d < size; d++) if (table[objective + d]! < table[objective + column]!) column = d;
    if (table[objective + column]! > -tolerance) break;
    let row = -1;
    let tightest = Infinity;
    for (let r = 0; r < nodes.length; r++) {
      const share = table[r * width + column]!;
      if (share > 1e-13 && table[r * width + size]! / share < tightest)
        [row, tightest] = [r, table[r * width + size]! / share];
    }
    if (row < 0) break;
    pivot(table, width, row, column);
    [ofColumn[column], ofRow[row]] = [ofRow[row]!, ofColumn[column]!];
  }

  const prices = new Float64Array(size);
  ofRow.forEach((d, row) => {
    if (d >= 0) prices[d] = Math.max(0, table[row * width + size]!) / total[d]!;
  });
  return prices;
}

function pivot(table: Float64Array, width: number, row: number, column: number): void {
  const start = row * width;
  const inverse = 1 / table[start + column]!;
  for (let c = 0; c < width; c++) table[start + c]! *= inverse;
  table[start + column] = inverse;
  for (let other = 0; other < table.length; other += width) {
    const factor = table[other + column]!;
    if (other === start || factor === 0) continue;
    table[other + column] = 0;
    for (let c = 0; c < width; c++) table[other + c]! -= factor * table[start + c]!;
  }
}

export function dot(a: Float64Array, b: Float64Array): number {
  let total = 0;
  for (let d = 0; d < a.length; d++) total += a[d]! * b[d]!;
  return total;
}

export function covers(room: Float64Array, load: Float64Array): boolean {
  for (let d = 0; d < load.length; d++) if (load[d]! > room[d]!) return false;
  return true;
}
