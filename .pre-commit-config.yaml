# These use the tools that `make test` installs, so that the two never disagree.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types: [python]
      - id: lint-imports
        name: import layers
        entry: .venv/bin/lint-imports
        language: system
        files: ^src/
        pass_filenames: false
