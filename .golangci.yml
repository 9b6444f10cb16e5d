version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    depguard:
      rules:
        shared-has-no-io:
          files: ["${base-path}/shared/**", "!$test"]
          deny:
            - { pkg: github.com/cupo-dev/cupo/ingest, desc: imports point toward shared }
            - { pkg: github.com/cupo-dev/cupo/web, desc: imports point toward shared }
            - { pkg: os, desc: shared does no I/O }
            - { pkg: net/http, desc: shared does no I/O }
            - { pkg: log, desc: shared does no I/O }
    forbidigo:
      forbid:
        - { pattern: '^time\.(Now|Since|Until|Sleep)$', msg: time is an argument in shared }
  exclusions:
    presets: [std-error-handling]
    paths: [node_modules]
    rules:
      - { linters: [forbidigo], path-except: ^shared/ }

formatters:
  enable: [gofmt, goimports]
