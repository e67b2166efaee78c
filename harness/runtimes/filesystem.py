"""The forms in which a target reaches a runtime."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path


@dataclass(frozen=True)
class Image:
    id: str


@dataclass(frozen=True, kw_only=True)
class Root:
    """An image's whole root on this host, which nothing may write to."""

    folder: Path
    # As the image's configuration has them.
    user: str = ""
    working_folder: str = ""
    volumes: tuple[str, ...] = ()
    # In the image. What they export, a container starts with.
    variable_scripts: tuple[str, ...] = ()
    # How a container of it differs from what its own runtime would start.
    alterations: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Tree:
    """A root filesystem made of host folders and links. Keys are paths in the container."""

    # Changes whenever the content does.
    label: str
    folders: Mapping[str, Path]
    links: Mapping[str, str]
    env: Mapping[str, str]
    # Whether the label vouches for every file, as it cannot for a folder of the user's.
    is_sealed: bool = False
    # In place of the skeleton. Only runc takes one.
    root: Root | None = None
    # Raises HostError if the harness's own copy of the files is no longer whole.
    check_whole: Callable[[], None] = field(default=lambda: None, compare=False)


@dataclass(frozen=True, kw_only=True)
class Packed:
    """An image that no engine has. No layer is fetched until a runtime asks for a form of it."""

    # Hexadecimal, and changes whenever the content does.
    label: str
    # As a manifest spells it, such as "amd64" or "arm64". Empty if the image does not say.
    architecture: str = ""
    # As the image's configuration has them. The user is "" or USER[:GROUP], by name or number.
    # All are empty for what Apptainer built, since it sets the variables itself.
    user: str
    env: Mapping[str, str]
    working_folder: str
    # NAME@DIGEST, if it is in a registry, for a cluster to pull.
    reference: str | None = None
    # A .sif file or an unpacked root, if it is one, which Apptainer runs as it is.
    path: Path | None = None
    # For any other: fills an empty folder with an OCI layout of this image alone.
    write_layout: Callable[[Path], None] | None = field(default=None, compare=False)
    # For runc.
    unpack: Callable[[], Tree] = field(compare=False)


Filesystem = Image | Tree | Packed

SKELETON_FOLDERS = {"/etc": 0o755, "/root": 0o700, "/tmp": 0o1777, "/var/tmp": 0o1777}
SKELETON_FILES = {
    "/etc/passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/tmp:/bin/sh\n",
    "/etc/group": "root:x:0:\nnogroup:x:65534:\n",
    "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
}


def write_skeleton(tree: Tree, root: Path, extra_files: Mapping[str, str]) -> None:
    """Lays out all of `tree` but the content of its folders, whatever the caller's umask."""

    def place(path: str) -> Path:
        inside = root / path.lstrip("/")
        for parent in reversed(inside.parents):
            if not parent.exists():
                parent.mkdir()
                parent.chmod(0o755)
        return inside

    for path, mode in SKELETON_FOLDERS.items():
        place(path).mkdir()
        place(path).chmod(mode)
    for path, text in {**SKELETON_FILES, **extra_files}.items():
        place(path).write_text(text)
        place(path).chmod(0o644)
    for path, source in tree.folders.items():
        if source.is_dir():
            place(path).mkdir(exist_ok=True)
        else:
            shutil.copy(source, place(path))
    # Last, so that nothing above is written through a link and lands outside the root.
    for link in [place(path) for path in tree.links]:
        link.symlink_to(tree.links["/" + str(link.relative_to(root))])


def with_links_kept_below(tree: Tree, covered: str, spare: Path) -> Tree:
    """A mount on `covered` would hide the links below it. These come back as folders of links."""
    folders = dict(tree.folders)
    for path, target in tree.links.items():
        if Path(covered) in Path(path).parent.parents:
            link = spare / path.lstrip("/")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.parent.chmod(0o755)
            link.symlink_to(target)
            folders[str(Path(path).parent)] = link.parent
    return replace(tree, folders=folders)


def host_system() -> Tree:
    """The host's programs and libraries, and the few files in /etc through which they are found."""
    settings = ("alternatives", "ld.so.cache", "libibverbs.d", "openmpi", "ucx")
    places = [
        *(Path("/", name) for name in ("usr", "bin", "sbin")),
        *Path("/").glob("lib*"),
        *(Path("/etc", name) for name in settings),
    ]
    links = {str(path): str(path.readlink()) for path in places if path.is_symlink()}
    return Tree(
        label="host",
        folders={str(path): path for path in places if path.exists() and str(path) not in links},
        links=links,
        env={"PATH": "/usr/local/bin:/usr/bin:/bin"},
    )
