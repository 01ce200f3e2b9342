"""What a push costs, in repositories of the bench's own."""

from collections.abc import Iterator, Mapping

from benchmarks.bench import GATE, PYTHON, Bench, expect, latest_result
from benchmarks.figures import Figure, ratio


def proved_push(bench: Bench) -> Iterator[Figure]:
    yield _proved_push(bench, "The hook on a proved tree", {})
    yield _proved_push(bench, "The same with a `gate.local.toml`", {"gate.local.toml": 'timeout = "10m"\n'})


def _proved_push(bench: Bench, work: str, uncommitted: Mapping[str, str]) -> Figure:
    root = bench.repository({"gate.toml": 'command = ["true"]\n'})
    for name, text in uncommitted.items():
        (root / name).write_text(text)
    bench.run(root, GATE, "hook", "install")
    commit = bench.run(root, "git", "rev-parse", "HEAD").output.strip()
    hook = (str(root / ".git/hooks/pre-push"), "origin", "../remote.git")
    refs = f"refs/heads/main {commit} refs/heads/main {'0' * len(commit)}\n"
    bench.run(root, *hook, feed=refs, says="gate: testing")
    python, proved = bench.medians(
        41,
        lambda: bench.run(root, PYTHON, "-c", "").seconds,
        lambda: bench.run(root, *hook, feed=refs, says="already proved").seconds,
    )
    return ratio(f"{work} / an empty Python", proved, python, ("at most", 4))


def large_commit(bench: Bench) -> Iterator[Figure]:
    count = bench.size(20_000)
    files = {f"part_{number // 100}/file_{number}.py": f"VALUE = {number}\n" * 20 for number in range(count)}
    root, last = bench.repository(files), next(reversed(files))
    (root / last).unlink()  # so that only a checkout of the commit has it
    bench.run(root, GATE, "run", "--commit", "HEAD", "--", "test", "-s", last)

    def worktree() -> float:
        place = bench.project()
        seconds = bench.run(root, "git", "worktree", "add", "--detach", str(place), "HEAD").seconds
        expect((place / last).exists(), "the worktree lacks a file")
        bench.run(root, "git", "worktree", "remove", str(place))
        return seconds

    git, gate = bench.medians(
        9,
        worktree,
        lambda: bench.run(root, GATE, "run", "--commit", "HEAD", "--", "true").seconds,
        warm_up=False,
    )
    expect(latest_result(root)["dirty"] is False, "gate ran on the work tree")
    yield ratio(f"`gate run --commit` on {count:,} files / `git worktree add`", gate, git, ("at most", 1.5))
