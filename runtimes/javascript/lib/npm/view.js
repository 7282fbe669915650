// `npm view`.

import { inspect } from '../inspect/inspect.js';
import { currentDirectory } from '../node/fs/calls.js';
import { fieldOf } from './manifest.js';
import { builtInManifest, offersOf, versionsOf } from './offers.js';
import { answer, asJson, NpmError } from './output.js';
import { parseSpec, splitOperand } from './spec.js';
import { Stage } from './stage.js';

/** @import { Options } from './options.js' */
/** @import { Manifest } from './project.js' */

/** @param {string} operand */
function describe(operand) {
  const [given, text] = splitOperand(operand);
  const stage = new Stage();
  try {
    const { manifest } = stage.find(parseSpec(given ?? operand, text, currentDirectory()));
    const files = given ? offersOf(manifest.name).files : [];
    const builtIn = builtInManifest(manifest.name)?.version;
    const versions = [...new Set([...versionsOf(files), ...(builtIn ? [builtIn] : [])])];
    const tagged = files.flatMap(({ file, tags }) => tags.map((tag) => [tag, file]));
    return {
      ...manifest,
      versions,
      'dist-tags': { latest: versions.at(-1), ...Object.fromEntries(tagged) },
    };
  } finally {
    stage.remove();
  }
}

/** @param {Manifest} about */
function overview({
  name,
  version,
  license = 'no licence',
  description,
  dependencies = {},
  versions,
}) {
  const needs = Object.entries(dependencies).map(
    ([dependency, range]) => `${dependency}: ${range}`,
  );
  const heading = `${name}@${version} | ${license} | deps: ${needs.length || 'none'} | versions: ${versions.length}`;
  return ['', heading, description ?? [], needs.length > 0 ? ['\ndependencies:', ...needs] : []]
    .flat()
    .join('\n');
}

/** @type {(options: Options, operands: string[]) => void} */
export const view = (options, [operand, ...fields]) => {
  if (operand === undefined)
    throw new NpmError('EUSAGE', 'Name a package: npm view NAME [FIELD...]');
  const about = describe(operand);
  const found = fields
    .map((field) => [field, fieldOf(about, field)])
    .filter(([, value]) => value !== undefined);
  if (fields.length === 0) answer(options.isOn('json') ? asJson(about) : overview(about));
  else if (fields.length > 1 && options.isOn('json')) answer(asJson(Object.fromEntries(found)));
  else {
    for (const [field, value] of found) {
      const shown = inspect(value, { depth: 5, maxArrayLength: null });
      if (options.isOn('json')) answer(asJson(value));
      else
        answer(
          fields.length > 1 ? `${field} = ${shown}` : typeof value === 'string' ? value : shown,
        );
    }
  }
};
