"""What each platform is called."""

TITLES = {
    "docker": "docker run",
    "compose": "Compose",
    "kubernetes": "Kubernetes",
    "batch": "AWS Batch",
    "metaflow": "Metaflow",
    "azureml": "Azure ML",
    "sagemaker": "SageMaker",
    "vertex": "Vertex AI",
    "skypilot": "SkyPilot",
    "tao": "TAO",
    "slurm": "Slurm",
    "toml": "TOML",
}


def title(platform: str) -> str:
    return TITLES[platform]
