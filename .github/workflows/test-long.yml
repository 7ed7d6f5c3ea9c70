name: test-long

on:
  schedule:
    - cron: "17 2 * * *"
  # A release begins with a change of this file.
  push:
    branches: [main]
    paths: [VERSION]
  pull_request:
    paths: [VERSION]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # Also fills the caches, so that the image is built once and not for each suite.
  list:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    outputs:
      suites: ${{ steps.list.outputs.suites }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/set-up
      - id: list
        shell: bash
        run: scripts/suites list | jq --raw-input --null-input --raw-output '"suites=\([inputs])"' >>"$GITHUB_OUTPUT"

  suite:
    name: ${{ matrix.suite }}
    needs: list
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        suite: ${{ fromJSON(needs.list.outputs.suites) }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # The upgrade suite takes the last release from the history.
          fetch-depth: 0
      - uses: ./.github/actions/set-up
      # psycopg's archive on PyPI has no tests.
      - uses: actions/checkout@v4
        if: matrix.suite == 'psycopg'
        with:
          persist-credentials: false
          repository: psycopg/psycopg
          ref: "3.3.4"
          path: build/psycopg
          sparse-checkout: tests
      - run: make test-long
        env:
          PSYCOPG_SOURCE: ${{ github.workspace }}/build/psycopg
          SUITE: ${{ matrix.suite }}
