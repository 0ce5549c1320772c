name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        node: [20, 24]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y tmux ripgrep
      - if: runner.os == 'macOS'
        run: brew install tmux ripgrep
      - run: npm ci
      - run: npm run lint
      - run: npm run typecheck
      - if: runner.os != 'Windows'
        run: npm test
      # The test bed needs tmux and process groups, so Windows runs the tests that start no OpenCode.
      - if: runner.os == 'Windows'
        run: >-
          npx vitest run test/bundle.test.ts test/process-mark.test.ts test/windows.test.ts test/language
          test/engine/sandbox.test.ts test/runs/formats.test.ts test/runs/resume.test.ts
      - name: The command works
        run: node bin/opencode-workflow.js run understand-project --dry-run
