"""Each way to install, from a clone of the last commit that is deleted before anything is run."""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import ROOT, Broker, Fleet, Gateway, Kafka, Redis, ids, process

# The tests are of where files go, so they need not wait for the optimiser.
CFLAGS = "-O0"
ENV = {name: value for name, value in os.environ.items() if not name.startswith("MAKE") and name != "MFLAGS"}

# Warnings count as output, since some of the checks are for silence. A build takes as long as it takes.
output = partial(process.output, env=ENV, stderr=subprocess.STDOUT, timeout=None)


def files(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_symlink() or not path.is_dir()}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    clone, prefix, staged = folder / "clone", folder / "prefix", folder / "staged here"
    output("git", "clone", "--quiet", ROOT.as_uri(), clone)

    def make(*args):
        output("make", f"-j{os.cpu_count()}", f"CFLAGS={CFLAGS}", "LDCONFIG=true", *args, cwd=clone)

    make("install", f"PREFIX={prefix}")
    make("install", f"DESTDIR={staged}")
    staged_files = files(staged)
    make("uninstall", f"DESTDIR={staged}")
    make("deb")
    make("dist")
    deb, archive = (shutil.move(next((clone / "build").glob(name)), folder) for name in ("*.deb", "*.tar.gz"))
    shutil.rmtree(clone)
    return SimpleNamespace(
        clone=clone, prefix=prefix, staged=staged, staged_files=staged_files, deb=deb, archive=archive
    )


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        address = os.environ.get("PENSTOCK_TEST_KAFKA")
        yield Kafka(address or stack.enter_context(Broker(tmp_path_factory.mktemp("kafka"))).address)


@contextlib.contextmanager
def fleet_of(program, folder, kafka):
    folder.mkdir(parents=True)
    with (
        Redis(folder) as redis,
        Gateway() as gateway,
        contextlib.closing(Fleet(folder, kafka, redis, gateway)) as fleet,
    ):
        fleet.program = program
        yield fleet


def assert_runs_jobs(program, folder, kafka, **env):
    """Returns the worker's memory map, which names the libraries that it loaded."""
    with fleet_of(program, folder, kafka) as fleet:
        fleet.job()
        fleet.send(ids(20))
        worker = fleet.start(env=env)
        fleet.assert_charged_once(ids(20))
        loaded = Path(f"/proc/{worker.pid}/maps").read_text()
        worker.stop()
        return loaded


def assert_programs_build_and_run(folder, kafka, pkg_config, library_path=""):
    flags = shlex.split(output("pkg-config", "--cflags", "--libs", "penstock", env={**ENV, **pkg_config}))
    for compiler, language, standard in (("cc", "c", "c11"), ("c++", "c++", "c++20")):
        program = folder / f"worker-{language}"
        source = Path(__file__).with_name("worker.c")
        output(compiler, "-x", language, f"-std={standard}", "-Wall", "-Werror", source, *flags, "-o", program)
        assert "[libpenstock.so.0]" in output("readelf", "--dynamic", program)
        with fleet_of(program, folder / language, kafka) as fleet:
            fleet.job(handler="linked", on_unknown="review")
            fleet.send(ids(3))
            fleet.start(env={"LD_LIBRARY_PATH": str(library_path)})
            fleet.wait_drained()
            assert sorted((fleet.folder / "noted").read_text().split()) == ids(3)


def test_install(made, tmp_path, kafka):
    lib, share = made.prefix / "lib", made.prefix / "share"
    assert_runs_jobs(made.prefix / "bin/penstock", tmp_path / "run", kafka)
    assert_programs_build_and_run(tmp_path, kafka, {"PKG_CONFIG_PATH": str(lib / "pkgconfig")}, lib)

    page = output("man", "--warnings", "--local-file", share / "man/man1/penstock.1")
    assert "penstock dead redrive" in page and "warning:" not in page
    script = "source $argv[1]; complete -C 'penstock dead re'; complete -C 'penstock run --e'"
    offers = output("fish", "--no-config", "-c", script, share / "fish/vendor_completions.d/penstock.fish")
    assert {"redrive", "--embedded"} <= set(offers.split()) and "resolve" not in offers.split()


def test_the_static_library_links_with_what_pkg_config_names(made, tmp_path):
    env = {**ENV, "PKG_CONFIG_PATH": str(made.prefix / "lib/pkgconfig")}
    flags = output("pkg-config", "--static", "--cflags", "--libs", "penstock", env=env)
    flags = shlex.split(flags.replace("-lpenstock", "-l:libpenstock.a"))
    output("cc", Path(__file__).with_name("worker.c"), *flags, "-o", tmp_path / "worker")
    assert output(tmp_path / "worker", "--version", cwd=tmp_path).startswith("penstock ")


def test_destdir_gets_the_same_files_and_uninstall_removes_them(made):
    assert made.staged_files == {"usr/local" / path for path in files(made.prefix)}
    assert files(made.staged) == set()


def test_deb(made, tmp_path, kafka):
    # There is no real address to give, and one package holds the command and the library.
    known = "bogus-mail-host,bogus-mail-host-in-debian-changelog,package-name-doesnt-match-sonames"
    output("lintian", "--allow-root", "--fail-on", "error", "--suppress-tags", known, made.deb)
    assert "librdkafka1" in output("dpkg-deb", "--field", made.deb, "Depends")
    root = tmp_path / "root"
    output("dpkg-deb", "--extract", made.deb, root)
    (pkgconfig,) = root.glob("usr/lib/*/pkgconfig")
    assert_runs_jobs(root / "usr/bin/penstock", tmp_path / "run", kafka)
    variables = {"PKG_CONFIG_PATH": str(pkgconfig), "PKG_CONFIG_SYSROOT_DIR": str(root)}
    variables |= {"PKG_CONFIG_ALLOW_SYSTEM_LIBS": "1", "PKG_CONFIG_ALLOW_SYSTEM_CFLAGS": "1"}
    assert_programs_build_and_run(tmp_path, kafka, variables, pkgconfig.parent)

    unit = tmp_path / "penstock@payments.service"
    text = (root / "usr/lib/systemd/system/penstock@.service").read_text()
    unit.write_text(text.replace("ExecStart=", f"ExecStart={root}/usr/bin/"))
    assert output("systemd-analyze", "verify", "--man=no", "--recursive-errors=no", unit) == ""
    output("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)


def test_archive(made, tmp_path, kafka):
    output("tar", "--extract", "--file", made.archive, "-C", tmp_path)
    home = next(tmp_path.glob("penstock-*")).rename(tmp_path / "moved")
    version = re.search(r"librdkafka (\d+)\.(\d+)", output(home / "bin/penstock", "--version"))
    assert tuple(map(int, version.groups())) >= (2, 14)

    loaded = assert_runs_jobs(home / "bin/penstock", tmp_path / "run", kafka, LD_BIND_NOW="1")
    carried = list((home / "lib/penstock").iterdir())
    assert carried and all(str(library) in loaded for library in carried)
    # The CA store goes with the TLS libraries.
    for name in ("libssl", "libcrypto", "libcurl"):
        assert re.search(rf" /usr/lib\S*/{name}\.so", loaded) and f"{home}/lib/penstock/{name}" not in loaded
    for library in carried:
        assert bytes(made.clone) not in library.read_bytes()
        assert (home / "share/doc/penstock/third-party" / library.name).exists()
    assert_programs_build_and_run(tmp_path, kafka, {"PKG_CONFIG_PATH": str(home / "lib/pkgconfig")})


def build_image(folder):
    """Carries out the Dockerfile with no container engine: each FROM is a clean root, and each RUN a chroot."""
    base, stages, image = folder / "base", {}, SimpleNamespace()
    output("debootstrap", "--variant=minbase", "trixie", base)
    # What this machine needs to reach its package mirror.
    for name in ("etc/hosts", "etc/resolv.conf"):
        shutil.copy(f"/{name}", base / name)
    output("git", "clone", "--quiet", ROOT.as_uri(), folder / "context")
    text = (folder / "context/deploy/container/Dockerfile").read_text().replace("\\\n", "")
    for verb, rest in re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE):
        words = rest.split()
        if verb == "FROM":
            assert words[0] == "debian:13-slim"
            image = stages[words[-1]] = SimpleNamespace(root=folder / f"stage-{len(stages)}", WORKDIR="/", ARG="")
            output("cp", "-a", base, image.root)
        elif verb == "COPY" and words[0] == ".":
            shutil.copytree(folder / "context", f"{image.root}{words[1]}", ignore=shutil.ignore_patterns(".git"))
        elif verb == "COPY":
            (source,) = stages[words[0].removeprefix("--from=")].root.glob(words[1].lstrip("/"))
            shutil.copy(source, f"{image.root}{words[2]}")
        elif verb == "RUN":
            env = {"PATH": "/usr/sbin:/usr/bin", "HOME": "/root"}
            env |= {"CFLAGS": CFLAGS} if image.ARG.startswith("CFLAGS=") else {}
            output("chroot", image.root, "sh", "-c", f"cd {image.WORKDIR} && {rest}", env=env)
        else:
            assert verb in ("ARG", "WORKDIR", "USER", "EXPOSE", "ENTRYPOINT", "CMD")
            setattr(image, verb, rest)
    return image


@pytest.mark.timeout(3600)
def test_image(tmp_path, kafka):
    assert os.geteuid() == 0, "debootstrap and chroot need root"
    image = build_image(tmp_path)
    assert int(image.USER.partition(":")[0]) != 0, "the image runs as root"
    assert not os.path.lexists(image.root / "usr/bin/cc"), "the image has the build's compiler"
    # The fleet names its configuration by the path outside, so that must lead to the same file inside.
    inside = Path(f"{image.root}{image.root}")
    inside.parent.mkdir(parents=True)
    inside.symlink_to("/")
    command = ["chroot", f"--userspec={image.USER}", str(image.root), *json.loads(image.ENTRYPOINT)]
    program = tmp_path / "enter"
    program.write_text(f'#!/bin/sh\nPATH=/usr/sbin:/usr/bin exec {shlex.join(command)} "$@"\n')
    program.chmod(0o755)
    assert_runs_jobs(program, image.root / "fleet", kafka)
    scheduled = image.root / "scheduled.yaml"
    scheduled.write_text(
        "name: s\nschedules: {s: {cron: '@daily', zone: US/Eastern, job: a}}\njobs: {a: {handler: skip}}"
    )
    assert "US/Eastern" in output(program, "check", "-c", scheduled)
    for root in (*tmp_path.glob("stage-*"), tmp_path / "base"):
        shutil.rmtree(root)
