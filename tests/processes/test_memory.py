"""A kill for memory is told from any other SIGKILL. The kernel's count is a file here, so no memory runs out."""

import re

import pytest
from harness import as_user

from hermetic_gate.observers.hints.memory import Large, Victims, find_counter, memory_hints

SMALL, BIG = Large("a", "small", 1 << 27, 1 << 27), Large("b", "big", 1 << 31, 3 << 30)


@pytest.mark.parametrize(
    ("own_groups", "expected"),
    [
        ("0::/user/session\n", "user/memory.events"),
        ("4:cpu,memory:/job\n0::/\n", "memory/job/memory.oom_control"),
        ("4:memory:/docker/abc\n", "memory/memory.oom_control"),
        ("0::/elsewhere\n", "vmstat"),
    ],
)
def test_the_narrowest_count_is_read(tmp_path, own_groups, expected):
    for name in (
        "user/memory.events",
        "memory/job/memory.oom_control",
        "memory/memory.oom_control",
        "vmstat",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("oom_kill_disable 0\noom_kill 2\n")
    assert find_counter(own_groups, tmp_path, tmp_path / "vmstat") == tmp_path / expected


@pytest.mark.parametrize(
    ("looks", "expected"),
    [
        ([(0.1, 8, {})], [BIG]),
        ([(0.1, 9, {})], [BIG, SMALL]),
        ([(0.1, 8, {1: SMALL, 2: BIG}), (0.2, 8, {1: SMALL})], [BIG]),
        ([(0.1, 7, {})], []),
        ([(0.1, 7, {}), (0.2, 8, {})], []),
        ([(0.1, 8, {2: BIG, 1: SMALL}), (0.7, 8, {2: BIG, 1: SMALL}), (0.8, 8, {})], []),
    ],
)
def test_the_victim_is_the_largest_that_ended_as_the_count_rose(looks, expected):
    victims = Victims(7)
    for look in [(0, 7, {1: SMALL, 2: BIG}), *looks]:
        victims.look(*look)
    assert victims.found == expected


def test_without_a_sigkill_in_the_failure_it_is_only_probable():
    (hint,) = memory_hints([SMALL, BIG], {"b": "assert '' == 'done'"})
    assert hint == ("b", "the kernel probably killed `big` for lack of memory, at a peak of 3.0 GiB or more")


@as_user
def test_pytest_and_a_child_are_named_with_their_peaks_and_a_plain_sigkill_is_not(project, lab):
    lab.tmpfs("/sys/fs/cgroup")
    lab.write("/sys/fs/cgroup/memory.events", "")
    lab.bind(project.write("count", "oom_kill 0\n"), "/sys/fs/cgroup/memory.events")
    project.write(
        "hog.py",
        """
        import ctypes, os, signal
        def die(count):
            held, libc = b"x" * (100 << 20), ctypes.CDLL(None)
            opens = libc.inotify_init()
            libc.inotify_add_watch(opens, b"count", 0x20)
            for _ in range(3): os.read(opens, 4096)  # gate has had a whole look
            os.write(os.open("count", os.O_WRONLY), b"oom_kill %d" % count)
            os.kill(os.getpid(), signal.SIGKILL)
        """,
    )
    run = project.pytest("""
        import hog, subprocess
        def child(count): subprocess.run(["python", "-c", f"import hog; hog.die({count})"], check=True)
        def test_plain_child(): child(0)
        def test_plain(): hog.die(0)
        def test_child(): child(1)
        def test_itself(): hog.die(2)
    """)
    said = {hint["owner"].partition("::")[2]: hint["text"] for hint in run.result["hints"]}
    assert set(said) == {"test_child", "test_itself"}
    assert "hog.die(1)" in said["test_child"] and "pytest" in said["test_itself"]
    for text in said.values():
        assert re.fullmatch(r"the kernel killed .* for lack of memory, at a peak of 1\d\d MiB or more", text)
        assert text in run.stderr
