"""The runtime behind Docker's API, which Podman offers too."""
