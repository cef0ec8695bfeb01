site_name: ARMOR
use_directory_urls: false

theme:
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]

nav:
  - Start: [index.md, tutorial.md]
  - Guide:
      - logs.md
      - improve.md
      - policies.md
      - observational.md
      - evaluate.md
      - deploy.md
      - large-logs.md
  - Why trust it: [guarantees.md, armor.md, audit.md, results.md]
  - Reference: [api.md]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            extensions: [.ci/fence_examples.py]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            filters: ["!^_"]
