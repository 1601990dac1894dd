site_name: fastpool
theme:
  name: readthedocs
exclude_docs: |
  /hooks/*
  !/hooks/style.css
extra_css: [hooks/style.css]
hooks: [docs/hooks/pages.py]
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

nav:
  - Overview: index.md
  - Manual:
      - Pooling: api.md
      - Images and rasters: images.md
      - Statistics, borders and pyramids: statistics.md
      - Sampling: sampling.md
      - Regions: regions.md
      - Resizing: resizing.md
      - Gradients: gradients.md
      - Frameworks: frameworks.md
      - Translating calls: convert.md
      - Threads and limits: threads.md
      - Examples: examples.md
  - Reference:
      - fastpool: reference/fastpool.md
      - fastpool.grad: reference/fastpool.grad.md
      - fastpool.torch: reference/fastpool.torch.md
      - fastpool.onnx: reference/fastpool.onnx.md
      - fastpool.tf: reference/fastpool.tf.md
      - fastpool.paddle: reference/fastpool.paddle.md
      - fastpool.pillow: reference/fastpool.pillow.md
      - fastpool.convert: reference/fastpool.convert.md
  - Project:
      - Performance: performance.md
      - Race results, AVX-512: results/race.md
      - Race results, AVX2: results/avx2/race.md
      - Benchmarks: benchmarks.md
      - Architecture: architecture.md
      - Contributing: contributing.md
      - Changelog: changelog.md

markdown_extensions:
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options:
              warn_unknown_params: false
              warn_missing_types: false
            extensions: [docs/hooks/docstrings.py]
            separate_signature: true
            show_root_toc_entry: false
            show_overloads: false
            show_source: false
            show_bases: false
            members_order: __all__
