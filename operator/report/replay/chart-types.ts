// What the page's script is given to draw. It imports nothing, as it is also checked with the types of a browser.

export interface Series {
  readonly name: string;
  /** The name of a custom property in page/style.css, so that the browser picks light or dark. */
  readonly colour: string;
  readonly shape: 'line' | 'dashed' | 'area' | 'stacked';
  /** One for each interval. */
  readonly values: readonly number[];
}

export interface Panel {
  readonly title?: string;
  readonly series: readonly Series[];
}

/** Its panels share one scale. */
export interface Chart {
  readonly id: string;
  readonly title: string;
  readonly caption: string;
  readonly unit: 'dollars' | 'count';
  readonly isLogarithmic?: true;
  /** What the legend says of the intervals in view, while the pointer is on none. */
  readonly summary: 'mean' | 'peak' | 'total';
  readonly panels: readonly Panel[];
}

export interface Charts {
  /** When each interval begins, and then when the last ends, in seconds since 1970. */
  readonly times: readonly number[];
  readonly charts: readonly Chart[];
}
