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
