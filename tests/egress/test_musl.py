"""Programs that are linked with musl, which reads the jail's resolv.conf otherwise than glibc does."""

from harness import as_user
from harness.lab import IPV4
from harness.services import serve_dns
from harness.tools import need

LOOK_UP = """
    #include <netdb.h>
    int main(int count, char **names) { struct addrinfo *found; return !!getaddrinfo(names[1], 0, 0, &found); }
"""


@as_user
def test_a_name_without_a_dot_is_named_and_can_be_granted(project, lab):
    serve_dns(lab, {"postgres": [IPV4]})
    project.write("look_up.c", LOOK_UP)
    project.check(need("musl-gcc"), "-static", "-o", "look_up", "look_up.c")

    denied = project.shell("./look_up postgres")
    assert [(finding["category"], finding["target"]) for finding in denied.findings] == [("dns", "postgres")]
    assert project.shell("./look_up postgres", "--allow-egress=*=postgres:5432").status == 0
