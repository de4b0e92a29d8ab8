name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12" # Slicer's
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: .ci/run

  desktop-slicer:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Install Slicer and what the modules would ask for
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq xvfb libegl1 libglu1-mesa libpulse-mainloop-glib0 libnss3 \
            libasound2t64 qt5dxcb-plugin
          mkdir ../slicer
          curl --fail --location 'https://download.slicer.org/download?os=linux&version=5.12.3' |
            tar xz -C ../slicer --strip-components=1
          ../slicer/bin/PythonSlicer -m pip install .
      - run: SLICER="$PWD/../slicer/Slicer" xvfb-run -a make test-slicer TESTS='-k desktop_slicer'
