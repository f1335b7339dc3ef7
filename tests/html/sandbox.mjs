// Runs the built program as a user would: from a shell, in a folder of its own, with its own database.
import {spawn, spawnSync} from 'node:child_process';
import {once} from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import {fileURLToPath, pathToFileURL} from 'node:url';

const source = fileURLToPath(new URL('../..', import.meta.url));

export const nodes = (hosts, gpus, model = 'NVIDIA H100 80GB HBM3', more = '') =>
  `[[nodes]]\nhosts = '${hosts}'\ngpus = ${gpus}\nmodel = '${model}'\n${more}\n`;

export const fault = (host, kind, more = '') => `[[faults]]\nhost = '${host}'\nkind = '${kind}'\n${more}\n`;

export class Sandbox {
  folder = fs.mkdtempSync(path.join(os.tmpdir(), 'fleetpeak-html-'));
  #options;
  #coordinators = [];
  #commands = 0;

  constructor(build = path.join(source, 'build')) {
    const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('FLEETPEAK_'));
    const env = {
      ...Object.fromEntries(inherited),
      PATH: path.resolve(build) + path.delimiter + process.env.PATH,
      SOURCE: source,
      FLEETPEAK_DB: this.path('runs.db'),
    };
    this.#options = {cwd: this.folder, env, encoding: 'utf8', maxBuffer: Infinity};
  }

  path(name) {
    return path.join(this.folder, name);
  }

  url(name, fragment = '') {
    return pathToFileURL(this.path(name)) + fragment;
  }

  write(name, text) {
    fs.writeFileSync(this.path(name), text);
  }

  read(name) {
    return fs.readFileSync(this.path(name), 'utf8');
  }

  /** The output of a bash command, which must end with this status. */
  run(command, status = 0) {
    // Simulated noise differs from one command to the next, and is the same whenever the test is run.
    const noise = `${process.env.FLEETPEAK_NOISE_SEED ?? ''}/${++this.#commands}/`;
    const env = {...this.#options.env, FLEETPEAK_NOISE_SEED: noise};
    const outcome = spawnSync('bash', ['-c', command], {...this.#options, env});
    if (outcome.status !== status) throw new Error(`${command}: status ${outcome.status}\n${outcome.stderr}`);
    return outcome.stdout;
  }

  /** On loopback. Gives its addresses for workers and for browsers, which may be those of an earlier one. */
  async start_coordinator(flags, {address = '127.0.0.1:0', http = 'http://127.0.0.1:0'} = {}) {
    const command = `exec fleetpeak coordinator --listen ${address} --http ${new URL(http).host} ${flags}`;
    const child = spawn('bash', ['-c', command], this.#options);
    this.#coordinators.push(child);
    let log = '';
    while (!/listening on \S+\n/.test(log)) log += await once(child.stderr, 'data');
    const stop = () => child.kill('SIGKILL') && once(child, 'exit');
    return {stop, address: log.match(/listening on (\S+)/)[1], http: `http://${log.match(/HTTP on (\S+)/)[1]}`};
  }

  close() {
    for (const child of this.#coordinators) child.kill('SIGKILL');
    fs.rmSync(this.folder, {recursive: true, force: true});
  }
}
