version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - gocritic
    - govet # all of go vet, which no other step runs
    - intrange
    - makezero
    - misspell
    - nilerr
    - nilnesserr
    - noctx
    - nolintlint
    - predeclared
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    # The agent's layers import only downward: docs/architecture.md has the order.
    depguard:
      rules:
        ha:
          files: ["**/internal/ha/**"]
          deny:
            - { pkg: pgkeel/agent/internal/daemon, desc: It is a higher layer. }
            - { pkg: pgkeel/agent/internal/ops, desc: "No failover may depend on backups, dumps or replay." }
        ops:
          files: ["**/internal/ops/**"]
          deny:
            - { pkg: pgkeel/agent/internal/daemon, desc: It is a higher layer. }
            - { pkg: pgkeel/agent/internal/ha, desc: It is a higher layer. }
        observe:
          files: ["**/internal/observe/**"]
          deny:
            - { pkg: pgkeel/agent/internal/daemon, desc: It is a higher layer. }
            - { pkg: pgkeel/agent/internal/ha, desc: It is a higher layer. }
            - { pkg: pgkeel/agent/internal/ops, desc: It is a higher layer. }
        service:
          files: ["**/internal/service/**"]
          deny:
            - { pkg: pgkeel/agent/internal/daemon, desc: It is a higher layer. }
            - { pkg: pgkeel/agent/internal/ha, desc: It is a higher layer. }
            - { pkg: pgkeel/agent/internal/ops, desc: It is a higher layer. }
            - { pkg: pgkeel/agent/internal/observe, desc: It is a higher layer. }
        host:
          files: ["**/internal/host/**"]
          deny:
            - { pkg: pgkeel/agent/internal/daemon, desc: It is a higher layer. }
            - { pkg: pgkeel/agent/internal/ha, desc: It is a higher layer. }
            - { pkg: pgkeel/agent/internal/ops, desc: It is a higher layer. }
            - { pkg: pgkeel/agent/internal/observe, desc: It is a higher layer. }
            - { pkg: pgkeel/agent/internal/service, desc: It is a higher layer. }
            - { pkg: pgkeel/agent/internal/decide, desc: It is a higher layer. }
        decide and model:
          files: ["**/internal/decide/**", "**/internal/model/**", "!$test"]
          list-mode: strict
          allow: [$gostd, pgkeel/agent/internal/model, github.com/robfig/cron]
          deny:
            - { pkg: os, desc: These layers do no input or output. }
            - { pkg: log, desc: These layers do no input or output. }
            - { pkg: net$, desc: These layers do no input or output. }
            - { pkg: net/http, desc: These layers do no input or output. }
            - { pkg: syscall, desc: These layers do no input or output. }
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - comments
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
