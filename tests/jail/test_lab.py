"""The lab keeps the promises that the other tests lean on."""

import pytest
from harness import GATE, PYTHON
from harness.lab import IPV4, IPV6
from harness.servers import GREETING


def test_commands_run_as_the_account_with_a_fake_home(project):
    script = "import os, pwd; print(os.getuid(), pwd.getpwuid(os.getuid()).pw_dir, os.environ['HOME'])"
    seen = project.check(PYTHON, "-c", script).split()
    assert seen == [str(project.account.uid), str(project.home), str(project.home)]


def test_the_account_can_use_gate_and_the_project(project):
    project.write("file")
    project.make_repository()
    assert project.git("ls-files") == "file"
    assert project.run("test", "-x", GATE).status == 0
    assert project.run(PYTHON, "-c", "import hermetic_gate, pytest").status == 0


def test_the_lab_has_no_route_out(project):
    assert project.check("tail", "-n", "+2", "/proc/net/route") == ""
    assert {line.split()[-1] for line in project.check("cat", "/proc/net/ipv6_route").splitlines()} == {"lo"}


@pytest.mark.parametrize("address", [IPV4, IPV6])
def test_a_mock_server_answers_to_its_name(project, lab, address):
    server = lab.serve(address, 80, name="mock.test")
    script = "from urllib.request import urlopen; print(urlopen('http://mock.test/').read().decode())"
    assert project.check(PYTHON, "-c", script).strip() == GREETING
    assert server.connections == 1
