import js from '@eslint/js';
import globals from 'globals';

export default [
  js.configs.recommended,
  {
    // Only the language's own globals are declared: the driver must import everything else,
    // because a cell may replace `console`, `process` or `setTimeout`.
    languageOptions: { ecmaVersion: 'latest', sourceType: 'module' },
    linterOptions: { reportUnusedDisableDirectives: 'error' },
    rules: {
      eqeqeq: 'error',
      'no-var': 'error',
      'prefer-const': ['error', { destructuring: 'all' }],
    },
  },
  { files: ['console/*.js'], languageOptions: { globals: globals.browser } },
  { files: ['tests/clients/*.mjs'], languageOptions: { globals: globals.nodeBuiltin } },
];
