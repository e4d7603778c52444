// A replay's page, opened from a file in a real browser.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Browser, BrowserContextOptions, Page } from 'playwright-core';
import type { Replay } from '../../operator/replay/types.js';
import { plain } from '../../operator/report/lines.js';
import { replayHtml } from '../../operator/report/replay/html.js';
import { startBrowser } from '../support/browser.js';
import { useFolders } from '../support/cli.js';
import { busyReplay, hostileNames, replay, sample, side } from '../support/replays.js';

/** For each canvas that `selector` matches, the share of its pixels that have this colour of the style sheet. */
const painted = (page: Page, selector: string, colour: string): Promise<number[]> =>
  page.$$eval(
    `${selector} canvas`,
    (canvases: HTMLCanvasElement[], colour) => {
      const wanted = parseInt(getComputedStyle(document.body).getPropertyValue(`--${colour}`).slice(1), 16);
      return canvases.map((canvas) => {
        const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
        let found = 0;
        for (let at = 0; at < data.length; at += 4)
          if (((data[at] << 16) | (data[at + 1] << 8) | data[at + 2]) === wanted) found++;
        return (4 * found) / data.length;
      });
    },
    colour,
  );

/** Until what has changed is drawn. */
async function settled(page: Page) {
  for (let frame = 0; frame < 2; frame++) await page.evaluate('new Promise(requestAnimationFrame)');
}

const legend = (page: Page, chart: string) =>
  page.locator(`#${chart} .legend :is(.when, b)`).allTextContents();
const overflow = (page: Page) =>
  page.evaluate(() => document.documentElement.scrollWidth - document.documentElement.clientWidth);

describe("a replay's page", function () {
  this.timeout(60_000);
  const folder = useFolders();
  let browser: Browser;
  let faults: string[];
  before(async () => (browser = await startBrowser()));
  after(() => browser?.close());
  beforeEach(() => (faults = []));
  afterEach(() => Promise.all(browser.contexts().map((context) => context.close())));

  /** Each request, console message and error ends up in `faults`. */
  async function open(shown: Replay, options: BrowserContextOptions = {}): Promise<Page> {
    const url = pathToFileURL(join(folder({ 'replay.html': replayHtml(shown) }), 'replay.html')).href;
    const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, ...options });
    page.on('request', (request) => request.url() === url || faults.push(request.url()));
    page.on('console', (message) => /willReadFrequently/.test(message.text()) || faults.push(message.text()));
    page.on('pageerror', (error) => faults.push(error.message));
    await page.goto(url);
    if (options.javaScriptEnabled !== false) await settled(page);
    return page;
  }

  /** Moves the pointer to this share of the cost chart's width. */
  async function pointAt(page: Page, share: number) {
    const area = page.locator('#cost .u-over');
    await area.scrollIntoViewIfNeeded();
    const { x, y, width } = await area.boundingBox();
    await page.mouse.move(x + share * width, y + 50, { steps: 2 });
    await settled(page);
  }

  it('draws both sides in every chart, with no request and no error', async () => {
    const page = await open(busyReplay());
    const drawn = async (chart: string, colour: string) =>
      (await painted(page, chart, colour)).map((share) => share > 0.001);
    assert.deepEqual([await drawn('#cost', 'before'), await drawn('#cost', 'after')], [[true], [true]]);
    for (const chart of ['#pending', '#evictions']) {
      assert.deepEqual(await drawn(chart, 'before'), [true, false], chart);
      assert.deepEqual(await drawn(chart, 'after'), [false, true], chart);
    }
    assert.deepEqual(faults, []);
  });

  it('stacks nodes, on one scale for both sides', async () => {
    const page = await open(busyReplay());
    for (const chart of ['#types', '#pools']) {
      const [before, after] = await painted(page, chart, 'layer-0');
      const [second] = await painted(page, chart, 'layer-1');
      assert.ok(Math.abs(after / before - 0.8) < 0.05, `after has ${after / before} of the nodes`);
      assert.ok(
        Math.abs(second / before - 0.5) < 0.08,
        `the second layer is ${second / before} of the first`,
      );
    }
  });

  it('gives the values under the pointer in all charts, in UTC wherever it is read', async () => {
    const page = await open(busyReplay(), { timezoneId: 'Asia/Kolkata', locale: 'de-DE' });
    assert.deepEqual(await legend(page, 'cost'), [
      'The mean over the whole trace',
      '$23.00',
      '$18.40',
      '$15.00',
      '$15.00',
    ]);
    await pointAt(page, 36.7 / 168);
    const when = 'Dec 2, 12:00 to 13:00 UTC';
    assert.deepEqual(await legend(page, 'cost'), [when, '$32.20', '$25.76', '$21.00', '$21.00']);
    assert.deepEqual(await legend(page, 'evictions'), [when, '11', when, '9']);
    await page.mouse.move(0, 0);
    await settled(page);
    assert.equal((await legend(page, 'evictions'))[0], 'The total over the whole trace');
  });

  it('zooms all charts with a drag across one, and back with a button', async () => {
    const page = await open(busyReplay());
    const whole = await painted(page, '#pools', 'layer-0');
    await pointAt(page, 0.5 / 168);
    await page.mouse.down();
    await pointAt(page, 2.5 / 168);
    await page.mouse.up();
    await page.mouse.move(0, 0);
    await settled(page);
    assert.deepEqual((await legend(page, 'evictions')).slice(0, 2), [
      'The total over the time in view',
      '15',
    ]);
    assert.notDeepEqual(await painted(page, '#pools', 'layer-0'), whole);
    await page.locator('#cost button').click();
    await settled(page);
    assert.deepEqual(await painted(page, '#pools', 'layer-0'), whole);
    assert.deepEqual(faults, []);
  });

  it('turns dark with the browser, charts included', async () => {
    const page = await open(busyReplay(), { colorScheme: 'light' });
    const brightness = () =>
      page.evaluate(() => {
        const { backgroundColor, color } = getComputedStyle(document.body);
        return [backgroundColor, color].map((rgb) => (Number(/\d+/.exec(rgb)) > 128 ? 'light' : 'dark'));
      });
    assert.deepEqual(await brightness(), ['light', 'dark']);
    await page.emulateMedia({ colorScheme: 'dark' });
    await settled(page);
    assert.deepEqual(await brightness(), ['dark', 'light']);
    assert.ok((await painted(page, '#cost', 'after'))[0] > 0.001);
  });

  it('never scrolls sideways, however long the names and narrow the window', async () => {
    const page = await open(busyReplay(hostileNames));
    await page.$$eval('details', (all: HTMLDetailsElement[]) => all.forEach((each) => (each.open = true)));
    for (const width of [1280, 720, 320]) {
      await page.setViewportSize({ width, height: 700 });
      await settled(page);
      assert.equal(await overflow(page), 0, `at ${width} pixels`);
      assert.ok((await page.locator('#cost canvas').boundingBox()).width < width);
    }
  });

  it('shows names as text', async () => {
    const page = await open(busyReplay(hostileNames));
    const names = hostileNames.map((name) => plain([name]));
    assert.deepEqual(await page.locator('#pools .panel:first-child li span').allTextContents(), names);
    assert.deepEqual(
      await page.locator('#workloads code').allTextContents(),
      hostileNames.map((name) => plain([`Deployment ${name}`])),
    );
    assert.deepEqual(await page.locator('#unschedulable li p').allTextContents(), names);
    assert.deepEqual(await page.locator('#assumptions li p').allTextContents(), names);
    assert.match(await page.title(), /^Over these 7 days/);
    assert.deepEqual(faults, []);
  });

  it('is forbidden to make a request, or to run another script', async () => {
    const requests: string[] = [];
    const server = createServer((request, response) => (requests.push(request.url), response.end()));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    try {
      const page = await open(replay());
      await page.evaluate(
        async (url) => {
          document.body.append(
            Object.assign(document.createElement('script'), { text: 'document.title = "run"' }),
          );
          await Promise.allSettled([fetch(url), Object.assign(new Image(), { src: url }).decode()]);
        },
        `http://127.0.0.1:${(server.address() as AddressInfo).port}/`,
      );
      assert.deepEqual(requests, []);
      assert.notEqual(await page.title(), 'run');
    } finally {
      server.close();
    }
  });

  it('draws one side, and a trace in which nothing ran', async () => {
    const single = await open({ ...busyReplay(), before: undefined });
    assert.deepEqual(await legend(single, 'cost'), ['The mean over the whole trace', '$18.40', '$15.00']);
    const idle = await open(replay({ after: side({ series: [sample(0)] }) }));
    assert.equal(await idle.locator('canvas').count(), 5);
    assert.doesNotMatch(await idle.innerText('main'), /NaN|undefined|Infinity/);
    await open(replay());
    assert.deepEqual(faults, []);
  });

  it('has its sentence and its tables with scripts turned off', async () => {
    const page = await open(busyReplay(), { javaScriptEnabled: false });
    assert.match(await page.innerText('main'), /\$3,120 and not \$3,900[^]*Deployment alpha[^]*Lower bound/);
  });
});
