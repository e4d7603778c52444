/** A bar chart of the packing table's means at one size, as SVG. */
export function costChart(table, pods = 2000) {
  const rows = table.filter((row) => row.pods === pods);
  const series = [
    ['poolwright', '#1f77b4'],
    ['first fit', '#b0b7bf'],
  ];
  const [left, width, bar] = [140, 400, 20];
  const largest = Math.max(...rows.map((row) => parseFloat(row['first fit'])));
  const x = (ratio) => Math.round(left + (width * ratio) / largest);
  const bottom = 50 + rows.length * 3 * bar - bar / 2;
  const bars = rows.flatMap((row, group) => {
    const top = 50 + group * 3 * bar;
    return [
      `<text x="${left - 10}" y="${top + bar + 4}" text-anchor="end">${row.pool}</text>`,
      ...series.flatMap(([name, colour], index) => {
        const [ratio, y] = [parseFloat(row[name]), top + index * bar];
        return [
          `<rect x="${left}" y="${y}" width="${x(ratio) - left}" height="${bar - 2}" fill="${colour}"/>`,
          `<text x="${x(ratio) + 6}" y="${y + 14}">${ratio.toFixed(2)} ${name}</text>`,
        ];
      }),
    ];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="660" height="${bottom + 30}" font-family="sans-serif" font-size="13">`,
    '<rect width="100%" height="100%" fill="white"/>',
    `<text x="10" y="26" font-size="15" font-weight="bold">Cost of ${pods.toLocaleString('en')} pods over the lower bound, by the types that the pool allows</text>`,
    ...bars,
    `<path d="M${x(1)} 42V${bottom}" stroke="black" stroke-dasharray="4 3"/>`,
    `<text x="${x(1)}" y="${bottom + 16}" text-anchor="middle">lower bound</text>`,
    '</svg>\n',
  ].join('\n');
}
