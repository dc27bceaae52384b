- id: governance-lint
  name: governance lint
  description: Refuses model cards and memos that offer a metric as evidence for the wrong question.
  entry: governance lint
  language: python
  language_version: python3.14
  files: (?i)\.(md|markdown|qmd|rmd|txt|ipynb|docx)$
  require_serial: true
- id: governance-lint-specs
  name: governance lint (specs)
  description: Refuses specs, and the documents that they name, on the same rule.
  entry: governance lint
  language: python
  language_version: python3.14
  files: (^|/)specs/[^/]+\.ya?ml$
  exclude: \.pandera\.ya?ml$
  require_serial: true
