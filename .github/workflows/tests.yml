name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
      - run: uv run ruff check .
      - run: uv run ruff format --check .
      - run: uv run mypy
      - run: uv run lint-imports
      - run: .ci/platforms

  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
        resolution: [highest]
        include:
          - {os: ubuntu-latest, python: "3.11", resolution: lowest-direct}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      PYTHONUTF8: "1"
      UV_RESOLUTION: ${{ matrix.resolution }} # The same as --resolution, for every uv command.
    steps:
      - name: Check files out with the line ends that they have
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
        with:
          python-version: ${{ matrix.python }}
      - name: Keep the embedding model between runs
        uses: actions/cache@v4
        with:
          path: ${{ runner.temp }}/lorebook/models
          key: model-${{ runner.os }}-${{ hashFiles('lorebook/embedding/profiles.py') }}
      - name: Install a browser for the inspector's tests
        run: |
          uv run playwright install --with-deps chromium
          uv run python - >> "$GITHUB_ENV" <<'PYTHON'
          from playwright.sync_api import sync_playwright

          with sync_playwright() as playwright:
              print(f"CHROMIUM={playwright.chromium.executable_path}")
          PYTHON
      - run: uv run pytest -n auto
        env:
          LOREBOOK_CACHE: ${{ runner.temp }}/lorebook
