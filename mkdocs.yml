site_name: robustpca
strict: true
use_directory_urls: false  # so that the site opens from a folder
theme: {name: readthedocs, highlightjs: false}
extra_css: [site.css]
hooks: [docs/hooks.py]
exclude_docs: |
  *.py
  __pycache__/
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
nav:
  - index.md
  - recordings.md
  - objects.md
  - live.md
  - bad-cells.md
  - logs.md
  - monitoring.md
  - bad-rows.md
  - recording-files.md
  - table-files.md
  - plots.md
  - large-data.md
  - saved-models.md
  - reference.md
  - papers.md
  - benchmarks.md
  - code.md
  - CHANGELOG.md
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
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
