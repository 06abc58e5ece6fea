name: Test tools
description: Puts perf and the browsers on PATH. The xtask would install them by Debian's names, which Ubuntu does not share.

runs:
  using: composite
  steps:
    - if: runner.os == 'Linux'
      shell: bash
      # Ubuntu's /usr/bin/perf is a wrapper that demands the running kernel's own build. Any build will do.
      run: |
        sudo apt-get install --yes --no-install-recommends linux-tools-generic
        builds=(/usr/lib/linux-tools/*-generic/perf)
        sudo ln -sf "${builds[0]}" /usr/local/bin/perf
        /usr/local/bin/perf --version
    - shell: bash
      # Only the x86-64 Linux runners have Chromium, and Ubuntu's package is a snap, which cannot see our files in /tmp.
      # The launcher is a script, since on macOS the browser finds its frameworks by the path that started it.
      run: |
        if command -v chromium; then exit; fi
        playwright=$(cargo xtask tool playwright-core)
        "$playwright" install --with-deps --no-shell chromium
        cd profiler/formats/page
        browser=$(node --print 'require("playwright-core").chromium.executablePath()')
        mkdir -p "$RUNNER_TEMP/bin"
        printf '#!/bin/bash\nexec %q "$@"\n' "$browser" >"$RUNNER_TEMP/bin/chromium"
        chmod +x "$RUNNER_TEMP/bin/chromium"
        "$RUNNER_TEMP/bin/chromium" --version
        echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
    - shell: bash
      # The runners that have Firefox call it so.
      run: if command -v firefox; then sudo ln -sf "$(command -v firefox)" /usr/local/bin/firefox-esr; fi
