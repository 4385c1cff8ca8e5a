version: "2"
run:
  build-tags: [browser, python]
linters:
  default: standard
  exclusions:
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
