"""A planted suite for `go test`."""

from adapters.planting import NUMBERS, Planted
from harness import need
from harness.lab import IPV4

NUMBER = NUMBERS["go"]
# Not package net, which takes a C compiler and seconds to build.
HEAD = f"""
import ("fmt"; "os"; "os/exec"; "syscall"; "testing"; "time")
var _, _, _ = fmt.Print, time.Sleep, testing.Short
func stray(seconds string) {{ exec.Command("sleep", seconds).Start() }}
func hang() {{ exec.Command("sh", "-c", "sleep 600 &").Output() }}
func dial(port int) error {{
    fd, _ := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
    defer syscall.Close(fd)
    return syscall.Connect(fd, &syscall.SockaddrInet4{{Port: port, Addr: [4]byte{{{IPV4.replace(".", ", ")}}}}})
}}
func mark(t *testing.T) (isFirst bool) {{
    file, _ := os.OpenFile(t.Name()+".ran", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
    defer file.Close()
    file.WriteString("x")
    status, _ := file.Stat()
    return status.Size() == 1
}}
"""


def write_package(project, name, more="", module=".", **bodies) -> None:
    """The package `m/NAME`, with a test for each body."""
    need("go")
    project.write(f"{module}/go.mod", "module m\ngo 1.19\n")
    tests = [f"func Test{test}(t *testing.T) {{ {body} }}" for test, body in bodies.items()]
    project.write(f"{module}/{name}/it_test.go", "\n".join([f"package {name}", HEAD, *tests, more]))


def plant(project, strays: int) -> Planted:
    bodies, owners = {}, {}
    for number in range(strays):
        deeds = [f'stray("{NUMBER * 1000 + number}")', 't.Log("at work")']
        bodies[f"Stray{number}"] = "; ".join(deeds if number % 2 else reversed(deeds))
        owners[f"sleep {NUMBER * 1000 + number}"] = f"m/planted::TestStray{number}"
    bodies |= {"Dials": f"dial({NUMBER})", "Skips": 't.Skip("planted")', "Hangs": "hang()", "Next": ""}
    write_package(project, "planted", module="go", **bodies)
    dial = ("m/planted::TestDials", f"{IPV4}:{NUMBER}")
    hang, skip = "m/planted::TestHangs", "m/planted::TestSkips"
    return Planted("go", "go test -vet=off ./...", len(bodies), owners, dial, hang, skip)
