site_name: Ulam
site_description: Monte Carlo answers with error bars that can be trusted
site_dir: build/manual
use_directory_urls: false # So that the pages open from a disk.
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # It comes from the network. Pygments colours the code instead.
  navigation_depth: 3
extra_css: [site/style.css]
hooks: [docs/site/hooks.py]
exclude_docs: |
  site/*.py
  __pycache__/
watch: [src, examples]

markdown_extensions:
  - pymdownx.highlight: { noclasses: true, pygments_style: friendly }
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false

not_in_nav: examples/*.py.md
nav:
  - Ulam: index.md
  - Getting started:
      - choosing.md
      - migrating.md
      - examples/README.md
  - Tools:
      - fitting.md
      - fit-errors.md
      - starts.md
      - resampling.md
      - integration.md
      - random-variables.md
      - propagation.md
      - markov.md
      - mcmc.md
  - Input and output:
      - tables.md
      - functions.md
      - results.md
      - problems.md
      - output.md
      - saved-files.md
      - scaling.md
      - command-line.md
  - Reference:
      - reference.md
      - limits.md
      - coverage.md
      - performance.md
  - The project:
      - architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
