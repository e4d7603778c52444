import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';
import { layers } from './scripts/layers.js';

const source = ['crds/**/*.ts', 'gitops/**/*.ts', 'operator/**/*.ts'];
const pure = [
  'crds/**/*.ts',
  'operator/snapshot/**/*.ts',
  'operator/planner/**/*.ts',
  'operator/preview/**/*.ts',
  'operator/replay/**/*.ts',
  'operator/input/**/*.ts',
  'operator/rollout/**/*.ts',
  'operator/karpenter/**/*.ts',
  'operator/cloud/planning/**/*.ts',
  'operator/cloud/aws/{planning-rules,launched-type,built-in-catalog,instance-type}.ts',
  'operator/cloud/aws/user-data/*.ts',
  'operator/cloud/cluster-api/{planning-rules,instance-type,manifests,check}.ts',
];

export default defineConfig(
  { ignores: ['dist'] },
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    files: ['**/*.{js,cjs}'],
    languageOptions: {
      globals: {
        process: 'readonly',
        console: 'readonly',
        URL: 'readonly',
        require: 'readonly',
        module: 'writable',
      },
    },
    rules: { '@typescript-eslint/no-require-imports': 'off' },
  },
  {
    // It runs in a browser, and tsc checks its names against a browser's.
    files: ['operator/report/replay/page/*.js'],
    rules: { 'no-undef': 'off' },
  },
  {
    files: source,
    extends: [tseslint.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { poolwright: { rules: { layers } } },
    rules: {
      'poolwright/layers': 'error',
      '@typescript-eslint/explicit-module-boundary-types': 'error',
      '@typescript-eslint/switch-exhaustiveness-check': [
        'error',
        { considerDefaultExhaustiveForUnions: true },
      ],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/no-confusing-void-expression': [
        'error',
        { ignoreArrowShorthand: true, ignoreVoidReturningFunctions: true, ignoreVoidOperator: true },
      ],
      'no-restricted-imports': [
        'error',
        {
          name: '@kubernetes/client-node',
          importNames: ['KubernetesObjectApi', 'makeInformer', 'Watch', 'loadYaml'],
          message: 'These drop fields or stay stopped after an outage. Use the SDK.',
        },
      ],
    },
  },
  {
    files: pure,
    rules: {
      'no-restricted-properties': [
        'error',
        { object: 'Date', property: 'now', message: 'Pure code takes the time as an argument.' },
        { object: 'Math', property: 'random', message: 'Pure code gives the same answer every time.' },
      ],
      'no-restricted-globals': ['error', 'process', 'performance', 'setTimeout', 'fetch'],
    },
  },
  {
    // Typed arrays are indexed in the hot loops, where a check on each read would cost more than the read.
    files: ['operator/planner/**/*.ts', 'operator/preview/**/*.ts', 'operator/replay/**/*.ts'],
    rules: { '@typescript-eslint/no-non-null-assertion': 'off' },
  },
);
