"""Planted suites for `node --test`, jest and vitest. The owner of a stray or a dial is its test's file."""

import json
import textwrap

from adapters.planting import NUMBERS, Planted
from harness import need
from harness.lab import IPV4
from harness.tools import RUNNERS, need_installed

COMMANDS = {
    "node": "node --test --test-concurrency=1",
    "jest": "node_modules/.bin/jest --runInBand",
    "vitest": "node_modules/.bin/vitest run --maxWorkers=1",
}
_HEADS = {"node": 'const { test, describe, after } = require("node:test");', "jest": "", "vitest": ""}
_COMMON = 'const cp = require("node:child_process"), fs = require("node:fs");'
_CONFIGS = {
    "jest": ("jest.config.js", "module.exports = {}", {"transform": {}, "testTimeout": 600_000}),
    "vitest": (
        "vitest.config.mjs",
        "export default {{ test: {} }}",
        {"globals": True, "testTimeout": 600_000},
    ),
}
_FILES_OF_STRAYS = 3


def write_suite(project, runner: str, files: dict[str, str], folder: str = ".", **config) -> None:
    """Each file is NAME.test.js, and has `cp` and `fs`."""
    need("node")
    for name, source in files.items():
        project.write(f"{folder}/{name}.test.js", f"{_HEADS[runner]}{_COMMON}\n{textwrap.dedent(source)}")
    if runner == "node":
        return
    file, text, defaults = _CONFIGS[runner]
    project.write(f"{folder}/{file}", text.format(json.dumps(defaults | config)))
    installed, own = RUNNERS / "js/node_modules", project.root / folder / "node_modules"
    if not own.exists():
        (own / ".bin").mkdir(parents=True)
        (own / runner).symlink_to(need_installed(installed / runner))
        (own / ".bin" / runner).symlink_to(installed / ".bin" / runner)


def _plant(project, runner: str, strays: int) -> Planted:
    number = NUMBERS[runner]
    files, owners = {}, {}
    for index in range(strays):
        name, seconds = f"strays_{index % _FILES_OF_STRAYS}", number * 1000 + index
        leave = f'cp.spawn("sleep", ["{seconds}"], {{ stdio: "ignore" }}).unref()'
        files[name] = files.get(name, "") + f'test("stray {index}", () => {{ {leave} }});\n'
        owners[f"sleep {seconds}"] = f"{runner}/{name}.test.js"
    files["others"] = f"""
        test("dials", () => new Promise((done) => require("node:net").connect({number}, "{IPV4}").on("error", () => done())));
        test.skip("skips", () => {{}});
        test("hangs", () => new Promise((done) => cp.execFile("sh", ["-c", "sleep 600 &"], () => done())));
        test("next", () => {{ cp.execSync("sleep 0.2") }});
    """
    write_suite(project, runner, files, runner)
    others = f"{runner}/others.test.js"
    dial = (others, f"{IPV4}:{number}")
    return Planted(runner, COMMANDS[runner], strays + 4, owners, dial, f"{others}::hangs", f"{others}::skips")


def plant_node(project, strays: int) -> Planted:
    return _plant(project, "node", strays)


def plant_jest(project, strays: int) -> Planted:
    return _plant(project, "jest", strays)


def plant_vitest(project, strays: int) -> Planted:
    return _plant(project, "vitest", strays)
