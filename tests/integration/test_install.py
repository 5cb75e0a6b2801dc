"""Callsheet works when it is installed away from its checkout."""

import sys

import pytest

from tests.support.gateway import http
from tests.support.installing import ROOT, find_uv, run
from tests.support.live import a_bundle, a_node, up, write_manifests

SOURCES = ("pyproject.toml", "README.md", "LICENSE", ".gitignore", "shared", "services")

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def uv():
    return find_uv()


def as_wheel(uv, folder):
    run(uv, "build", "--wheel", "--python", sys.executable, "--out-dir", folder / "dist", ROOT, cwd=folder)
    return next((folder / "dist").glob("*.whl"))


def as_git_url(uv, folder):
    """A repository of the sources as they are now, committed or not."""
    repository = folder / "repository"
    run("git", "init", repository, cwd=folder)
    git = ("git", "--git-dir", repository / ".git", "--work-tree", ROOT)
    run(*git, "add", *SOURCES, cwd=ROOT)
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    run(*git, *identity, "commit", "--no-verify", "-m", "Sources", cwd=ROOT)
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_up_and_apply_work_once_installed(uv, tmp_path, package):
    venv = tmp_path / "venv"
    run(uv, "venv", "--python", sys.executable, venv, cwd=tmp_path)
    python, source = venv / "bin" / "python", package(uv, tmp_path)
    pins = tmp_path / "pins.txt"
    pins.write_text(run(uv, "pip", "freeze", "--exclude-editable", "--python", sys.executable, cwd=tmp_path))
    run(uv, "pip", "install", "--python", python, "--constraints", pins, source, cwd=tmp_path)
    [packages] = venv.glob("lib/*/site-packages")
    assert (packages / "callsheet" / "py.typed").exists()
    assert not {"shared", "services", "tests"} & {path.name for path in packages.iterdir()}

    fleet = write_manifests(tmp_path / "fleet.json", a_node("n"))
    with up(tmp_path, "--fleet", fleet, program=[str(venv / "bin" / "callsheet")]) as live:
        code, answer = live.apply(a_bundle("final", startDateTime="+1h"))
        with http(live.settings) as api:
            assert api.get("/v1/bundles/final").json()["phase"] == "booked"
            assert [api.get(path).status_code for path in ("/", "/static/console/main.js")] == [200, 200]
    assert (code, answer["bundles"][0]["phase"]) == (0, "booked")
