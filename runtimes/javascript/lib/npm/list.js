// `npm ls`.

import { path } from '../node/path.js';
import { omittedTypes } from './install.js';
import { adoptInstalled, readInstalled } from './installed.js';
import { answer, asJson, NpmError } from './output.js';
import { Project } from './project.js';
import { isBuiltIn } from './stage.js';
import { isMet } from './tree.js';

/** @import { Options } from './options.js' */
/** @import { Package } from './tree.js' */

/** @typedef {{name: string, version?: string, text: string, rows: Row[]}} Row */

/** @param {Package} it */
function labelOf(it) {
  const { link } = it.release;
  const own =
    it.manifest.name && it.manifest.name !== it.name ? `${it.name}@npm:${it.label}` : it.label;
  if (!link || isBuiltIn(it.release)) return own;
  return `${own} -> ./${path.relative(it.project.folder, link)}`;
}

/**
 * Breadth first, so that a package is opened where it is nearest the top.
 * @type {(root: Package, depth: number, omitted: string[], problems: string[]) => Row[]}
 */
const rowsOf = (root, depth, omitted, problems) => {
  /** @type {Map<Package, {rows: Row[], level: number}>} */
  const opened = new Map([[root, { rows: [], level: 0 }]]);
  const needed = root.reach(() => true);
  for (const [from, { rows, level }] of opened) {
    for (const edge of level > depth
      ? []
      : from.edges.filter(({ type }) => !omitted.includes(type))) {
      const { name, text, type } = edge;
      const to = from.lookUp(name);
      if (!to) {
        const isOptional = /optional/i.test(type);
        if (!isOptional) problems.push(`missing: ${name}@${text}, required by ${from.label}`);
        rows.push({
          name,
          text: `UNMET ${isOptional ? 'OPTIONAL ' : ''}DEPENDENCY ${name}@${text}`,
          rows: [],
        });
        continue;
      }
      // Nothing on disk says which tarball a package came from.
      const isValid = isMet(edge) || edge.spec.kind === 'tarball' || isBuiltIn(to.release);
      if (!isValid) problems.push(`invalid: ${to.label} ${to.path}`);
      const notes = `${opened.has(to) ? ' deduped' : ''}${isValid ? '' : ` invalid: "${text}" from ${from.label}`}`;
      const row = { name, version: to.manifest.version, text: labelOf(to) + notes, rows: [] };
      rows.push(row);
      if (!opened.has(to)) opened.set(to, { rows: row.rows, level: level + 1 });
    }
    for (const it of level > depth ? [] : from.children.values()) {
      if (needed.has(it)) continue;
      rows.push({
        name: it.name,
        version: it.manifest.version,
        text: `${labelOf(it)} extraneous`,
        rows: [],
      });
    }
    rows.sort((a, b) => (a.name < b.name ? -1 : 1));
  }
  return opened.get(root)?.rows ?? [];
};

/** @type {(rows: Row[], names: string[]) => Row[]} */
const leadingTo = (rows, names) =>
  rows
    .map((row) => ({ ...row, rows: leadingTo(row.rows, names) }))
    .filter((row) => row.rows.length > 0 || (row.version && names.includes(row.name)));

/** @type {(rows: Row[], margin: string) => string[]} */
const draw = (rows, margin) =>
  rows.flatMap((row, index) => {
    const [corner, below] = index === rows.length - 1 ? ['└─', '  '] : ['├─', '│ '];
    return [
      `${margin}${corner}${row.rows.length > 0 ? '┬' : '─'} ${row.text}`,
      ...draw(row.rows, margin + below),
    ];
  });

/** @type {(rows: Row[]) => object | undefined} */
const asObject = (rows) =>
  rows.length === 0
    ? undefined
    : Object.fromEntries(
        rows.map(({ name, version, rows }) => [
          name,
          version ? { version, dependencies: asObject(rows) } : { missing: true },
        ]),
      );

/** @type {(options: Options, names: string[]) => number} */
export const list = (options, names) => {
  const nearest = Project.find(options);
  const project = nearest.owner ?? nearest;
  if (project.isGlobal) adoptInstalled(project);
  const depth = Number(
    options.value('depth') ?? (options.isOn('all') || names.length > 0 ? Infinity : 0),
  );
  if (!(depth >= 0))
    throw new NpmError('EUSAGE', `--depth takes a number, not ${options.value('depth')}`);
  /** @type {string[]} */
  const problems = [];
  const all = rowsOf(readInstalled(project), depth, omittedTypes(options), problems);
  const rows = names.length > 0 ? leadingTo(all, names) : all;
  const { name, version } = project.manifest;
  if (options.isOn('json')) answer(asJson({ version, name, dependencies: asObject(rows) }));
  else {
    const heading = project.isGlobal
      ? ''
      : `${name ?? path.basename(project.folder)}@${version ?? ''} `;
    const lines = rows.length > 0 ? draw(rows, '') : ['└── (empty)'];
    answer([heading + project.folder, ...lines, ''].join('\n'));
  }
  if (problems.length > 0 && names.length === 0)
    throw new NpmError('ELSPROBLEMS', problems.join('\n'));
  return names.length > 0 && rows.length === 0 ? 1 : 0;
};
