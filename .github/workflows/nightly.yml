name: Nightly

on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Two runs must not swap the same files.
concurrency: nightly

jobs:
  package:
    uses: ./.github/workflows/package.yml
    with:
      flags: --nightly --check-reproducible
      retention-days: 30

  fuzz:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - run: cargo xtask fuzz --seconds 300
      - run: cargo clippy --manifest-path fuzz/Cargo.toml --test fuzzers -- --deny warnings
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: fuzz-faults
          path: target/fuzz/faults
          if-no-files-found: ignore
          retention-days: 30

  stress:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: rounds, flags: --seconds 1200 }
          - { name: soak, flags: --soak --seconds 1200 }
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      # As in ci.yml, so that perf events have their kernel frames.
      - run: sudo --preserve-env env "PATH=$PATH" cargo xtask stress ${{ matrix.flags }}
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: crashes-${{ matrix.name }}
          path: target/e2e/crashes
          if-no-files-found: ignore
          retention-days: 30

  publish:
    needs: package
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: release/dist
      - run: cargo xtask publish nightly
        env:
          GH_TOKEN: ${{ github.token }}
