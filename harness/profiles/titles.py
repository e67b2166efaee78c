"""What each platform is called."""

TITLES = {
    "docker": "docker run",
    "compose": "Compose",
    "kubernetes": "Kubernetes",
    "batch": "AWS Batch",
    "metaflow": "Metaflow",
    "azureml": "Azure ML",
    "tao": "TAO",
    "slurm": "Slurm",
    "toml": "TOML",
}


def title(platform: str) -> str:
    return TITLES[platform]
