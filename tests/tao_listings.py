"""What `tao info --verbose` prints, with and without groups of tasks."""

GROUPED = """\
Configuration of the TAO Toolkit Instance

task_group:
    model:
        dockers:
            acme/toolkit:
                5.0-tf1:
                    docker_registry: registry.example
                    tasks:
                        1. classification_tf1
                        2. unet
                5.2-pyt:
                    docker_registry: registry.example
                    docker_digest: sha256:0123abcd
                    tasks:
                        1. segformer
            extras:
                7:
                    docker_registry: localhost:5000
                    tasks:
                        1. embed-1
    deploy:
        dockers:
            acme/toolkit:
                5.2-deploy:
                    docker_registry: registry.example
                    tasks:
                        1. segformer
                        2. trtexec
format_version: 3.0
toolkit_version: 5.2
"""
UNGROUPED = """\
dockers:
\tacme/toolkit:
\t\t4.0.0-tf1:
\t\t\tdocker_registry: registry.example
\t\t\ttasks:
\t\t\t\t1. classification_tf1
\t\t\t\t2. unet
\t\t4.0.1-tf1:
\t\t\tdocker_registry: registry.example
\t\t\ttasks:
\t\t\t\t1. unet
format_version: 2.0
"""
TOOLKIT = "registry.example/acme/toolkit"
