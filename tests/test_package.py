"""What is built holds the right files, and a fresh install of it does the main job."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

import ulam

ROOT = Path(__file__).parent.parent
UV = [sys.executable, "-m", "uv", "--quiet"]


def run(*command, cwd=ROOT, **variables):
    environment = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "MPLBACKEND")}
    done = subprocess.run(
        command, cwd=cwd, env=environment | variables, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
    return done.stdout


def tracked(*folders):
    return {*run("git", "ls-files", *folders).splitlines()}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The sdist, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    run(*UV, "build", "--out-dir", folder)
    return {"sdist": next(folder.glob("*.tar.gz")), "wheel": next(folder.glob("*.whl"))}


def test_the_citation_has_the_version():
    assert f"\nversion: {ulam.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")


@pytest.mark.package
def test_the_wheel_holds_the_package_and_its_licence(built):
    with zipfile.ZipFile(built["wheel"]) as wheel:
        names = wheel.namelist()
    assert {f"src/{name}" for name in names if ".dist-info/" not in name} == tracked("src")
    assert {"ulam/py.typed", "ulam/results/templates/report.html"} < {*names}
    assert f"ulam-{ulam.__version__}.dist-info/licenses/LICENSE" in names


@pytest.mark.package
def test_the_sdist_holds_all_that_builds_tests_and_documents_it(built):
    with tarfile.open(built["sdist"]) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    assert names - {"PKG-INFO"} == tracked() - tracked(".ci", ".gitattributes")


@pytest.mark.package
@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("python", os.environ.get("ULAM_PYTHONS", sys.executable).split())
def test_a_fresh_install_does_the_main_job(built, tmp_path, python, source):
    venv, work = tmp_path / "venv", tmp_path / "work"
    requirement = built["wheel"] if source == "wheel" else f"git+{ROOT.as_uri()}"
    run(*UV, "venv", "--no-python-downloads", "--python", python, venv)
    run(*UV, "pip", "install", "--python", venv, requirement)
    work.mkdir()
    shutil.copy(ROOT / "examples/hubble.csv", work)

    def command(*arguments):
        return run(venv / "bin/ulam", *arguments, cwd=work, ULAM_CACHE_DIR=str(tmp_path / "cache"))

    assert command("--version") == f"ulam {ulam.__version__}\n"
    files = ["--plot", "fit.png", "--report", "fit.html", "--save", "fit.ulam"]
    printed = command("fit", "hubble.csv", "log10(v) ~ a + b*m", *files)
    assert "0.1967 ± 0.0084" in printed
    assert (work / "fit.png").read_bytes().startswith(b"\x89PNG")
    assert "0.1967 ± 0.0084" in (work / "fit.html").read_text("utf-8")
    assert command("show", "fit.ulam") == printed
    slope = json.loads(command("show", "fit.ulam", "--json"))["estimates"]["b"]
    assert slope["value"] == pytest.approx(0.196669, abs=1e-6)
