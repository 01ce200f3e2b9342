"""Planted suites for `cargo test` and nextest."""

from adapters.planting import NUMBERS, Planted
from harness.lab import IPV4
from harness.tools import RUNNERS, TOOLCHAINS, need_installed

HELPERS = """#![allow(dead_code)]
use std::{io::Write, process::{Command, Stdio}};
fn stray(seconds: &str) { Command::new("sleep").arg(seconds).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(); }
fn hang() { Command::new("sh").args(["-c", "sleep 600 &"]).output().unwrap(); }
fn mark(text: &str) { std::fs::File::options().append(true).create(true).open("ran").unwrap().write_all(text.as_bytes()).unwrap() }
fn ran() -> String { std::fs::read_to_string("ran").unwrap_or_default() }
"""


def install(project) -> None:
    for program in (TOOLCHAINS / "bin/cargo", RUNNERS / "bin/cargo-nextest"):
        project.env["PATH"] += f":{need_installed(program).parent}"


def write_crate(project, name, source, folder=".", edition=2021, manifest="[lib]\ndoctest = false") -> None:
    project.write(
        f"{folder}/Cargo.toml",
        f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "{edition}"\n{manifest}\n',
    )
    project.write(f"{folder}/src/lib.rs", HELPERS + source)


def plant(project, strays: int) -> Planted:
    return _plant(project, strays, "cargo", "cargo test -- --test-threads=1")


def plant_nextest(project, strays: int) -> Planted:
    return _plant(project, strays, "nextest", "cargo nextest run --test-threads=1")


def _plant(project, strays: int, runner: str, command: str) -> Planted:
    install(project)
    number, crate = NUMBERS[runner], f"for_{runner}"
    seconds = {f"stray_{each}": number * 1000 + each for each in range(strays)}
    source = "".join(f'#[test] fn {name}() {{ stray("{length}") }}\n' for name, length in seconds.items())
    source += f"""
        #[test] fn dials() {{ let _ = std::net::TcpStream::connect("{IPV4}:{number}"); }}
        #[test] #[ignore = "planted"] fn skips() {{}}
        #[test] fn hangs() {{ hang() }}
        #[test] fn next() {{}}
    """
    write_crate(project, crate, source, runner)
    owners = {f"sleep {length}": f"{crate}::{name}" for name, length in seconds.items()}
    dial = (f"{crate}::dials", f"{IPV4}:{number}")
    return Planted(runner, command, strays + 4, owners, dial, f"{crate}::hangs", f"{crate}::skips")
