"""Compilers and version managers work with their warm caches, and without their credentials."""

import json
import shutil
import tarfile
import zipfile

import pytest
from harness import REPOSITORY, need
from jail.toolchains.workstation import TOOLS, real_tool

GREETER = "#!/bin/sh\necho hello from $0\n"


def test_cargo_behind_rustup(station, project):
    programs = station.home / ".cargo/bin"
    programs.mkdir(parents=True)
    shutil.copy(real_tool("bin/rustup"), programs)
    for proxy in ("cargo", "rustc"):
        station.link(f".cargo/bin/{proxy}", "rustup")
    station.add_to_path(programs)
    project.check("rustup", "toolchain", "link", "local", TOOLS)
    project.check("rustup", "default", "local")
    project.write(project.outside / "Cargo.toml", '[package]\nname = "answer"\nversion = "1.0.0"\n')
    project.write(project.outside / "src/lib.rs", "pub const ANSWER: u8 = 42;")
    project.make_repository(project.outside)
    dependency = f'[dependencies]\nanswer = {{ git = "file://{project.outside}" }}\n'
    project.write(
        "Cargo.toml", f'[package]\nname = "demo"\nversion = "1.0.0"\nedition = "2021"\n{dependency}'
    )
    project.write("src/lib.rs", "const _: () = assert!(answer::ANSWER == 42);")
    project.check("cargo", "fetch")
    shutil.rmtree(project.outside / ".git")  # only the cache has it now
    shutil.rmtree(station.home / ".cargo/git/checkouts")  # so that cargo has to write there

    station.output("cargo build --offline")

    assert (project.root / "target/debug/libdemo.rlib").exists()
    station.assert_hidden(
        station.plant_secret(".cargo/credentials.toml"), station.plant_secret(".cargo/config.toml")
    )


def test_credentials_are_hidden_in_a_cargo_home_outside_the_home(station, project):
    project.env["CARGO_HOME"] = project.outside
    station.assert_hidden(station.plant_secret(project.outside / "credentials.toml"))


def test_go_builds_from_its_caches(station, project):
    station.install("go")
    versions = project.outside / "example.test/answer/@v"
    project.write(versions / "v1.0.0.mod", "module example.test/answer\n")
    project.write(versions / "v1.0.0.info", '{"Version": "v1.0.0"}')
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as module:
        module.writestr("example.test/answer@v1.0.0/answer.go", "package answer\nconst Answer = 42\n")
    project.write("go.mod", "module demo\ngo 1.21\nrequire example.test/answer v1.0.0\n")
    main = 'package main\nimport "example.test/answer"\nfunc main() { println(answer.Answer) }\n'
    project.write("main.go", main)
    project.check("go", "telemetry", "off")
    project.check("go", "env", "-w", f"GOPROXY=file://{project.outside}", "GOSUMDB=off", "CGO_ENABLED=0")
    project.check("go", "build", "-mod=mod")
    shutil.rmtree(project.outside / "example.test")
    project.write("main.go", main.replace("Answer)", "Answer + 1)"))

    # -v names each package that had to be compiled.
    assert station.output("go telemetry off; go build -v 2>&1; ./demo 2>&1").split() == ["demo", "43"]


def test_go_when_the_chosen_cache_is_missing(station, project):
    station.install("go")
    project.env["GOCACHE"] = project.outside / "missing"
    project.write("go.mod", "module demo\ngo 1.21\n")
    project.write("demo.go", "package demo\n")
    assert station.output("go telemetry off; go build -v 2>&1").split() == ["demo"]


def install_node(station, path):
    """The system's Node.js, with a global package whose program loads a sibling."""
    modules = station.home / path / "lib/node_modules"
    station.link(f"{path}/bin/node", need("node"))
    station.project.write(modules / "words/index.js", "module.exports = 'hello'")
    script = "#!/usr/bin/env node\nconsole.log(require('words'))"
    station.project.write(modules / "greet/cli.js", script, executable=True)
    return station.link(f"{path}/bin/greet", "../lib/node_modules/greet/cli.js").parent


def test_node_under_nvm_installs_from_the_npm_cache(station, project):
    need("npm")
    station.add_to_path(install_node(station, ".nvm/versions/node/v20.0.0"))
    manifest = project.write(project.outside / "package.json", '{"name": "answer", "version": "1.0.0"}')
    with tarfile.open(project.outside / "answer.tgz", "w:gz") as archive:
        archive.add(manifest, "package/package.json")
    project.write("package.json", "{}")
    project.check("npm", "install", "--offline", project.outside / "answer.tgz")
    lock = json.loads((project.root / "package-lock.json").read_text())
    lock["packages"]["node_modules/answer"]["resolved"] = "https://registry.example.test/answer.tgz"
    lock["packages"][""]["dependencies"] = {"answer": "1.0.0"}
    project.write("package-lock.json", json.dumps(lock))
    project.write("package.json", '{"dependencies": {"answer": "1.0.0"}}')
    shutil.rmtree(project.root / "node_modules")

    assert "hello" in station.output("npm ci --offline --no-audit; greet")

    assert (project.root / "node_modules/answer/package.json").exists()
    station.assert_hidden(station.plant_secret(".npmrc", "//registry.example.test/:_authToken={}"))


def test_node_under_fnm(station, project):
    station.install("fnm")
    install_node(station, ".local/share/fnm/node-versions/v20.0.0/installation")
    project.check("fnm", "default", "20")
    # As in a shell that has run `fnm env`: PATH leads through a link in the state folder.
    project.env["PATH"] = project.check("sh", "-c", 'eval "$(fnm env --shell bash)"; echo "$PATH"').strip()
    assert station.output("greet; fnm exec --using 20 greet").split() == ["hello", "hello"]


def test_mise_shims_and_trust(station, project):
    station.install("mise")
    install_node(station, ".local/share/mise/installs/node/20.0.0")
    project.env["MISE_OFFLINE"] = "1"
    project.write(station.home / ".config/mise/config.toml", '[tools]\nnode = "20.0.0"\n')
    project.write("mise.toml", '[env]\nGREETING = "trusted"\n')
    project.check("mise", "trust")
    project.check("mise", "reshim")
    station.add_to_path(station.home / ".local/share/mise/shims")

    assert station.output("greet; mise exec -- printenv GREETING").split() == ["hello", "trusted"]
    station.assert_hidden(station.plant_secret(".config/mise/age.txt"))


def test_asdf_shims_find_the_version_chosen_in_the_home(station, project):
    # A stand-in that looks where asdf does: in its data folder, and at ~/.tool-versions.
    asdf = """
        #!/bin/sh
        read -r tool version <"$HOME/.tool-versions"
        exec "${ASDF_DATA_DIR:-$HOME/.asdf}/installs/$tool/$version/bin/$2"
        """
    project.write(station.home / ".local/bin/asdf", asdf, executable=True)
    project.write(station.home / ".asdf/shims/greet", '#!/bin/sh\nexec asdf exec greet "$@"', executable=True)
    project.write(station.home / ".asdf/installs/greeter/1.2/bin/greet", GREETER, executable=True)
    project.write(station.home / ".tool-versions", "greeter 1.2\n")
    station.add_to_path(station.home / ".asdf/shims")
    assert "greeter/1.2" in station.output("greet")


def test_maven_finds_its_repository(station, project):
    need("mvn")
    pom = "<project><modelVersion>4.0.0</modelVersion>{}<packaging>pom</packaging></project>"
    parent = "<groupId>demo</groupId><artifactId>parent</artifactId><version>1</version>"
    project.write(station.home / ".m2/repository/demo/parent/1/parent-1.pom", pom.format(parent))
    project.write("pom.xml", pom.format(f"<parent>{parent}</parent><artifactId>child</artifactId>"))
    assert "BUILD SUCCESS" in station.output("mvn --offline -B validate; rm -r ~/.m2/repository/demo")
    station.assert_hidden(station.plant_secret(".m2/settings.xml", "<password>{}</password>"))


@pytest.mark.parametrize("kind", ["link", "wrapper"])
def test_unknown_tool_finds_its_files(station, project, kind):
    root = station.home / ".local/share/greeter/1.2"
    project.write(root / "words", "hello")
    project.write(root / "bin/greet", f"#!/bin/sh\ncat {root}/words", executable=True)
    if kind == "link":
        station.link(".local/share/greeter/current", "1.2")
        station.link(".local/bin/greet", "../share/greeter/current/bin/greet")
    else:
        project.write(
            station.home / ".local/bin/greet", f'#!/bin/sh\nexec "{root}/bin/greet"', executable=True
        )
    assert "hello" in station.output("greet")
    station.assert_hidden(station.plant_secret(root / "credentials.json"))


def test_script_given_as_an_argument_under_tmp(station, project):
    tmp = "/tmp" if REPOSITORY.is_relative_to("/var/tmp") else "/var/tmp"  # not to cover gate itself
    project.lab.tmpfs(tmp)
    project.lab.write(f"{tmp}/greet.sh", f"echo hello; ls {tmp}")
    project.lab.write(f"{tmp}/other", "")
    assert project.gate("run", "--", "sh", f"{tmp}/greet.sh").stdout.split() == ["hello", "greet.sh"]
