// The names that `import` may take from a CommonJS file. They are needed before it has run, so as
// in Node they are read off its text, from the usual ways to write an export.

import { path } from '../node/path.js';
import { findFromTypeScript, isTypeScript } from '../typescript/resolve.js';
import { readText } from './files.js';
import { asJavaScript } from './format.js';
import { findRequired } from './resolve-require.js';

const GAP = String.raw`(?:\s|//[^\n]*\n|/\*[^]*?\*/)*`;
const NAME = String.raw`[\p{ID_Start}$_][\p{ID_Continue}$]*`;
const QUOTED = String.raw`['"]([^'"\\\n]*)['"]`;
const REQUIRE = String.raw`require\s*\(\s*${QUOTED}\s*\)`;
const EXPORTS = String.raw`(?<![\w$.])(?:module\.)?exports`;

const COMMENT_LINE = /^[ \t]*(?:\/\/.*|\/\*[^]*?\*\/)/gm;
const ASSIGNED = new RegExp(String.raw`${EXPORTS}(?:\.(${NAME})|\[${QUOTED}\])\s*=(?!=)`, 'gu');
const DEFINED = new RegExp(String.raw`Object\.defineProperty\(\s*${EXPORTS}\s*,\s*${QUOTED}`, 'gu');
const LITERAL = /\bmodule\.exports\s*=\s*\{/g;
// One entry of an object literal. The scan ends at the first whose value is more than a name.
const ENTRY = new RegExp(
  String.raw`${GAP}(?:\.\.\.(?:${REQUIRE}|${NAME})|(?:(${NAME})|${QUOTED})` +
    String.raw`(?:${GAP}:${GAP}${NAME}|(?![\p{ID_Continue}$]|${GAP}:)))${GAP}(,)?`,
  'uy',
);
const FORWARDED = new RegExp(
  String.raw`(?:\bmodule\.exports\s*=|\b__export(?:Star)?\()\s*${REQUIRE}`,
  'gu',
);
// Babel's form of `export *`.
const COPIED = new RegExp(String.raw`\bvar (${NAME}) = ${REQUIRE};\s*Object\.keys\(\1\)`, 'gu');

// Sucrase's forms of an export, and of `export *`.
const TRANSLATED = new RegExp(
  String.raw`\bexports\.(${NAME})|_createNamedExportFrom\d*\([^,]+, ${QUOTED}`,
  'gu',
);
const STARRED = new RegExp(
  String.raw`\bvar (${NAME}) = ${REQUIRE};(?=.*_createStarExport\d*\(\1\))`,
  'gu',
);

/** @param {string} file */
function scanTypeScript(file) {
  const { code } = asJavaScript(readText(file), file);
  const { names, forwarded } = scan(code);
  return {
    names: names.concat(Array.from(code.matchAll(TRANSLATED), (it) => it[1] ?? it[2])),
    forwarded: forwarded.concat(Array.from(code.matchAll(STARRED), (it) => it[2])),
  };
}

/** @param {string} source */
function scan(source) {
  const code = source.replace(COMMENT_LINE, '');
  const names = [...code.matchAll(ASSIGNED), ...code.matchAll(DEFINED)].map((it) => it[1] ?? it[2]);
  const forwarded = [...code.matchAll(FORWARDED), ...code.matchAll(COPIED)].map(
    (it) => it[2] ?? it[1],
  );
  for (const literal of code.matchAll(LITERAL)) {
    ENTRY.lastIndex = literal.index + literal[0].length;
    for (let entry; (entry = ENTRY.exec(code));) {
      const [, spread, name, quoted, comma] = entry;
      if (spread) forwarded.push(spread);
      if (name ?? quoted) names.push(name ?? quoted);
      if (!comma) break;
    }
  }
  return { names, forwarded };
}

/** @param {string} file */
export function exportNames(file) {
  const files = new Set([file]);
  const found = [];
  for (const each of files) {
    const { names, forwarded } = isTypeScript(each) ? scanTypeScript(each) : scan(readText(each));
    found.push(names);
    for (const specifier of forwarded) {
      const target = findForwarded(specifier, each);
      if (target && /^\/.*\.(?:c?[jt]s|tsx)$/.test(target)) files.add(target);
    }
  }
  return found.flat();
}

/** @type {(specifier: string, file: string) => string | undefined} */
const findForwarded = (specifier, file) => {
  try {
    const folder = path.dirname(file);
    const own = isTypeScript(file) ? findFromTypeScript(specifier, folder) : undefined;
    return own ?? findRequired(specifier, folder, ['.js', '.json']);
  } catch {
    return undefined; // The `require` may never run, and reports its own failure if it does.
  }
};
