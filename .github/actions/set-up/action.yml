name: set-up
description: Installs the tools and builds the image, from a cache where there is one.

runs:
  using: composite
  steps:
    # The image is built anew each week, so that the tests meet Debian's updates.
    - id: week
      shell: bash
      run: date +week=%G-%V >>"$GITHUB_OUTPUT"

    - uses: actions/cache@v4
      with:
        path: .tools
        key: tools-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('scripts/tools') }}

    - uses: actions/cache@v4
      with:
        path: |
          ~/go/pkg/mod
          ~/.cache/go-build
        key: go-${{ github.workflow }}-${{ runner.arch }}-${{ hashFiles('scripts/tools', 'images/agent/go.sum', 'test/go.sum') }}

    # images/build knows which stages of an older image still hold.
    - uses: actions/cache@v4
      with:
        path: build/images
        key: image-${{ runner.arch }}-${{ steps.week.outputs.week }}-${{ hashFiles('images/**') }}
        restore-keys: image-${{ runner.arch }}-${{ steps.week.outputs.week }}-

    - shell: bash
      run: make tools-test image
