name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      TEST_SERVERS: local
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0}  # The proto is compared with the newest release.
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  testcontainers:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      # Without an engine the tests would fall back on local servers, and prove nothing new.
      - run: docker info
      - run: make test ARGS=tests/integration

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - run: docker compose build
      - run: docker compose up --wait --scale validator=2 --scale placer=2
      - run: docker compose exec -T validator callsheet apply -f - < deploy/demo/cup-final.yaml
      - if: failure()
        run: docker compose logs
