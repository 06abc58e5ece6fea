name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  package:
    uses: ./.github/workflows/package.yml
    with:
      flags: --check-reproducible

  publish:
    needs: package
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      id-token: write
      attestations: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: release/dist
      - uses: actions/attest-build-provenance@v3
        with:
          subject-checksums: release/dist/SHA256SUMS
      - run: cargo xtask publish "$GITHUB_REF_NAME"
        env:
          GH_TOKEN: ${{ github.token }}
