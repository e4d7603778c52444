// The tutorial and the worked roll that follows it, with their own YAML and commands. In both pages, a block of text
// is what the command before it prints. Of `rollout status`, they show only the lines that every run has.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { findPrograms } from '../support/programs.js';
import { callCli } from '../support/call-cli.js';
import { startCli, useFolders } from '../support/cli.js';
import { eventually } from '../support/control-plane.js';

interface Step {
  command: string;
  shown?: string;
}

const sectionOf = (page: string, heading: string): string =>
  readFileSync(page, 'utf8')
    .split(/^## /m)
    .find((text) => text.startsWith(heading))!;

function stepsOf(section: string): Step[] {
  const steps: Step[] = [];
  for (const [, language, block] of section.matchAll(/```(sh|text)\n([^]*?)\n```/g))
    if (language === 'sh') steps.push(...block!.split('\n').map((command) => ({ command })));
    else steps.at(-1)!.shown = block;
  return steps;
}

/** Without generated names and times. Zones go too, as their order follows the names of nodes. */
const generalised = (text: string): string =>
  text
    .trimEnd()
    .replace(/\b(general|local)-[0-9a-f]{10}\b|\bgeneral-\w{6}\b|\bweb-\w+-\w{5}\b|\blocal-[abc]\b/g, 'NAME')
    .replace(
      /\d{4}-\d\d-\d\dT[\d:.]+Z|(?<=Opened +)\w+$|(?<=about )\d+ minutes|(?<=proved after )\w+/gm,
      'TIME',
    )
    .replace(/\bweb-\w+$/gm, 'NAME')
    .replace(/NAME(, NAME)+(?= held|$)/gm, 'NAME');

function assertShows({ command, shown }: Step, printed: string): void {
  const [wanted, lines] = [shown!, printed].map((text) => generalised(text).split('\n'));
  if (!command.startsWith('poolwright rollout status')) return assert.deepEqual(lines, wanted);
  let at = -1;
  for (const line of wanted) {
    at = lines.indexOf(line, at + 1);
    assert.ok(at >= 0, `"${line}" is missing or out of order in:\n${printed}`);
  }
  assert.equal(lines.at(-1), wanted.at(-1));
}

describe('the tutorial', function () {
  this.timeout(180_000);

  const tutorial = (step: number) => sectionOf('docs/tutorial.md', `${step}. `);
  const [apply, follow, history, ...failure] = stepsOf(sectionOf('docs/rolls.md', 'A worked roll'));
  const terminals: ReturnType<typeof startCli>[] = [];
  let cwd: string;
  let env: NodeJS.ProcessEnv;

  // Before the folder goes, and the operator before its cluster.
  after(async () => {
    for (const terminal of terminals.reverse()) await terminal.stop('SIGINT');
  });
  const folder = useFolders();

  async function run(command: string, exitCode = 0): Promise<string> {
    const [program, ...args] = command.split(' ');
    if (program !== 'poolwright')
      return (await promisify(execFile)('sh', ['-ec', command], { cwd, env })).stdout;
    // In this process, so that `rollout status` starts in time to see the roll settle.
    const { code, stdout, stderr } = await callCli(args, { cwd, env });
    assert.equal(code, exitCode, `${command}\n${stdout}${stderr}`);
    return stdout + stderr;
  }

  async function take(steps: Step[]): Promise<void> {
    for (const { command, shown } of steps) {
      const check = async () => {
        const printed = await run(command, shown?.includes('CanaryFailed') ? 1 : 0);
        if (shown) assertShows({ command, shown }, printed);
      };
      // A pool's status follows its pods by a moment, which a person would not notice.
      await (command === 'poolwright status' ? eventually(check) : check());
    }
  }

  before(async function () {
    this.timeout(15 * 60_000); // The first run on a machine installs the programs.
    cwd = folder();
    symlinkSync(resolve('examples'), join(cwd, 'examples'));
    const [sandbox, operator, variable] = stepsOf(tutorial(2)).map(({ command }) =>
      command
        .split(' ')
        .slice(1)
        .map((word) => word.replace('/tmp/', `${cwd}/`)),
    );
    const { kubectl } = await findPrograms(['kubectl']);
    const [name, value] = variable![0]!.split('=');
    env = { PATH: dirname(kubectl) + delimiter + process.env.PATH, HOME: cwd, [name!]: value };

    const first = startCli(sandbox!, { cwd });
    terminals.push(first);
    const said = () => first.output.stdout + first.output.stderr;
    await eventually(() => said().includes('ready') || first.child.exitCode !== null, {
      timeout: 14 * 60_000,
    });
    assert.match(said(), /The sandbox is ready/);
    terminals.push(startCli(operator!, { cwd }));
  });

  it('gets nodes for its pods', async () => {
    writeFileSync(join(cwd, 'pool.yaml'), /```yaml\n([^]*?)```/.exec(tutorial(3))![1]!);
    await take([...stepsOf(tutorial(3)), ...stepsOf(tutorial(4))]);
  });

  it('previews a change', () => take(stepsOf(tutorial(5))));

  it('rolls it out, as the worked roll shows', async () => {
    const steps = stepsOf(tutorial(6));
    assert.deepEqual(
      steps.map(({ command }) => command),
      [apply!.command, follow!.command],
    );
    await run(apply!.command);
    const printed = await run(follow!.command);
    assertShows(steps[1]!, printed);
    assertShows(follow!, printed);
    await take([history!]);
  });

  it("halts the worked roll's bad change, and undoes it", () => take(failure));
});
