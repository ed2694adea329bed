"""Each way to install works outside the checkout, and then runs the manual's examples."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.account import make_shared_folder
from tools import ROOT, pg_config

README_TEST = "test_examples_print_what_is_shown"


def run(*command, cwd=ROOT):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture
def system():
    """A root folder with PostgreSQL, and without the extension."""
    root = make_shared_folder()
    for kind in ("bindir", "pkglibdir", "sharedir"):
        folder = run(pg_config(), f"--{kind}").strip()
        # An unpacked PostgreSQL lies below the cache.
        target = root / folder[folder.index("usr/") :]
        shutil.copytree(
            folder,
            target,
            ignore=shutil.ignore_patterns("carbonlake*"),
            dirs_exist_ok=True,
            ignore_dangling_symlinks=True,
        )
    yield root
    shutil.rmtree(root)


def assert_examples_run(system):
    (initdb,) = system.rglob("initdb")
    run("chmod", "-R", "a+rX", system)
    # The page on S3 makes the library load libcurl.
    pages = [f"test_examples_of_a_page[{page}]" for page in ("tutorial.md", "s3.md")]
    tests = [f"test/python/test_readme.py::{name}" for name in (README_TEST, *pages)]
    server = os.environ | {"CARBONLAKE_BINDIR": str(initdb.parent)}
    subprocess.run([sys.executable, "-m", "pytest", "-q", *tests], cwd=ROOT, env=server, check=True)


def build_and_install(source, system):
    (extensions,) = system.glob("usr/share/postgresql/*/extension")
    (programs,) = system.glob("usr/lib/postgresql/*/bin")
    run("make", "-s", cwd=source)
    folders = [f"datadir={extensions.parent}", f"pkglibdir={programs.parent / 'lib'}"]
    run("make", "-s", "install", *folders, cwd=source)


def test_debian_package(system):
    package = run("./dev", "package", "deb").strip()
    run("dpkg-deb", "--extract", package, system)
    assert_examples_run(system)

    depends = run("dpkg-deb", "--field", package, "Depends")
    run("apt-get", "--simulate", "--quiet", "satisfy", depends)
    (library,) = system.rglob("carbonlake.so")
    needed = re.findall(r"NEEDED +(\S+)", run("objdump", "-p", library))
    packages = set(re.findall(r"(?:^|, )([\w.+-]+)", depends))
    assert len(needed) > 5
    for name in [*needed, "libcurl.so.4"]:
        owners = {line.partition(":")[0] for line in run("dpkg", "-S", f"*/{name}").splitlines()}
        assert owners & packages, name


def test_source_archive(system, tmp_path):
    archive = Path(run("./dev", "package", "source").strip())
    run("unzip", "-q", archive, cwd=tmp_path)
    source = tmp_path / archive.stem
    meta = json.loads((source / "META.json").read_text())
    provided = meta["provides"]["carbonlake"]
    assert archive.stem == f"{meta['name']}-{meta['version']}"
    assert f"default_version = '{provided['version']}'" in (source / provided["file"]).read_text()
    build_and_install(source, system)
    assert_examples_run(system)


def test_git_clone(system, tmp_path):
    run("git", "clone", "--quiet", ROOT, tmp_path)
    build_and_install(tmp_path, system)
    assert_examples_run(system)
