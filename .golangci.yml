version: "2"
run:
  build-tags:
    - browser
    - long
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
