"""Tell which of a package's targets a test binary was built from."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

_NAMED_KINDS = ("bin", "example", "bench", "test")  # any other is a library


class Target(NamedTuple):
    id: str  # as nextest names the binary
    has_libtest: bool


def identify(
    binary: str, dep_info: str, package: Mapping[str, Any], manifest: Mapping[str, Any]
) -> Target | None:
    """`package` is from `cargo metadata`, and `dep_info` is the text of the `.d` file beside the binary."""
    crate = os.path.basename(binary).rpartition("-")[0]
    found = [each for each in package["targets"] if each["name"].replace("-", "_") == crate]
    if len(found) > 1:  # such as src/lib.rs and src/main.rs. The crate's root comes first among its sources.
        sources = dep_info.partition(": ")[2].replace("\\ ", "\0").split()
        root = os.path.normpath(sources[0].replace("\0", " ")) if sources else ""
        ending = os.path.join("/", root)
        found = [each for each in found if os.path.normpath(each["src_path"]).endswith(ending)]
    if not found:
        return None
    target = min(found, key=lambda each: len(each["src_path"]))
    name, kind = target["name"], target["kind"][0]
    if kind not in _NAMED_KINDS:
        return Target(package["name"], manifest.get("lib", {}).get("harness", True))
    declared: Mapping[str, Any] = next(
        (each for each in manifest.get(kind, ()) if each.get("name") == name), {}
    )
    suffix = name if kind == "test" else f"{kind}/{name}"
    return Target(f"{package['name']}::{suffix}", declared.get("harness", True))
