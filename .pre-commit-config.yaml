# The linters of `make lint`, each only when its files have changed. Run `make tools-test` once first.
repos:
  - repo: local
    hooks:
      - id: inputs
        name: lint inputs
        entry: scripts/lint inputs
        language: system
        pass_filenames: false
        files: '\.tf$|^modules/shared-inputs\.hcl$|^test/inputs/'

      - id: terraform
        name: lint terraform
        entry: scripts/lint terraform
        language: system
        pass_filenames: false
        files: '\.(tf|tfvars|tftest\.hcl)$'

      - id: aws
        name: lint aws
        entry: scripts/lint aws
        language: system
        pass_filenames: false
        files: '^(modules|envs)/aws.*\.tf$'

      - id: packer
        name: lint packer
        entry: scripts/lint packer
        language: system
        pass_filenames: false
        files: '\.pkr\.hcl$'

      - id: shell
        name: lint shell
        entry: scripts/lint shell
        language: system
        pass_filenames: false
        types: [shell]

      - id: go
        name: lint go
        entry: scripts/lint go
        language: system
        pass_filenames: false
        files: '\.go$'

      - id: c
        name: lint c
        entry: scripts/lint c
        language: system
        pass_filenames: false
        files: '^images/library/'

      - id: python
        name: lint python
        entry: scripts/lint python
        language: system
        pass_filenames: false
        files: '\.py$'

      - id: java
        name: lint java
        entry: scripts/lint java
        language: system
        pass_filenames: false
        files: '\.java$'

      - id: workflows
        name: lint workflows
        entry: scripts/lint workflows
        language: system
        pass_filenames: false
        files: '^\.github/'
