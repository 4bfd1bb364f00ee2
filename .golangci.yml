version: "2"

run:
  build-tags: [system, long]

linters:
  default: standard
  settings:
    errcheck:
      # A failed write to the terminal has nowhere to be reported.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
