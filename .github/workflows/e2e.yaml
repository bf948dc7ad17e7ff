name: e2e
on:
  push:
    branches: [main]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
    - uses: actions/checkout@v4
    - uses: ./.github/setup
    # OpenStack, the BMCs and the hosts run beside the cluster, in namespaces of their own.
    - run: sudo --preserve-env env "PATH=$PATH" make e2e CLUSTER=kind
    - if: failure()
      run: sudo tar -czf lab-logs.tar.gz -C .lab logs
    - if: failure()
      uses: actions/upload-artifact@v4
      with:
        name: lab-logs
        path: lab-logs.tar.gz
