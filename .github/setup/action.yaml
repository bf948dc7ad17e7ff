name: Set up
description: Go, and the cache of third-party programs. The runner's own conda installs them.
runs:
  using: composite
  steps:
  - uses: actions/setup-go@v5
    with:
      go-version: "1.26"
      cache-dependency-path: "**/go.sum"
  - uses: actions/cache@v4
    with:
      path: |
        ~/.cache/rackyard/tools
        ~/.cache/rackyard/conda
      key: tools-${{ github.job }}-${{ strategy.job-index }}-${{ hashFiles('e2e/tools/**', 'internal/toolchain/**') }}
