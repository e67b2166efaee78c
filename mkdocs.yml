# The manual's site, for Zensical: `make site`.
site_name: ddp-harness
site_description: Reproduce PyTorch DDP and MPI failures in real containers, and prove their fixes

theme:
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

# Only what GitHub renders too, with its anchors.
markdown_extensions:
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}
  - pymdownx.escapeall
  - pymdownx.highlight
  - pymdownx.superfences:
      custom_fences: [{name: mermaid, class: mermaid}]

nav:
  - Home: README.md
  - Start:
      - start/install.md
      - start/first-reproduction.md
      - start/first-gate.md
      - start/diagnose-a-hang.md
      - start/add-a-scenario.md
  - How to:
      - Debug a job:
          - how-to/triage-a-log.md
          - how-to/prove-a-fix.md
          - how-to/run-your-own-job.md
      - Gate an image:
          - how-to/gate-an-image.md
          - how-to/gate-in-ci.md
          - how-to/gate-without-docker.md
          - how-to/gate-in-a-pod.md
      - Upgrade:
          - how-to/check-an-upgrade.md
          - how-to/bisect.md
          - how-to/tao.md
      - Run elsewhere:
          - how-to/kubernetes.md
          - how-to/slurm.md
          - how-to/gpus.md
          - how-to/shard.md
      - Work with results:
          - how-to/use-pytest.md
          - how-to/save-reports.md
      - Look after a host:
          - how-to/set-up-a-host.md
          - how-to/offline-hosts.md
          - how-to/manage-the-cache.md
  - Reference:
      - The command:
          - reference/commands.md
          - reference/exit-codes.md
          - reference/settings.md
          - reference/glossary.md
      - Failures:
          - reference/catalogue.md
          - reference/matrix.md
      - What you give it:
          - reference/targets.md
          - reference/job-files.md
          - reference/runtimes.md
          - reference/images.md
          - reference/secrets.md
      - What it tells you:
          - reference/verdicts.md
          - reference/checks.md
          - reference/findings.md
          - reference/triage.md
          - reference/files.md
          - reference/json.md
      - Writing scenarios:
          - reference/scenario-api.md
          - reference/nodes.md
  - Explanation:
      - explanation/how-a-verdict-is-reached.md
      - explanation/the-gate.md
      - explanation/how-a-job-is-watched.md
      - explanation/fidelity.md
      - explanation/safety.md
      - explanation/measurements.md
  - Develop:
      - develop/architecture.md
      - develop/testing.md
      - develop/add-to-the-catalogue.md
      - develop/add-a-runtime.md
      - develop/benchmarks.md
      - develop/write-the-docs.md
      - develop/compatibility.md
