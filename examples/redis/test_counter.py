"""Run `gate run` in this folder. It needs redis-server on PATH, and each run has a new, empty one."""

import socket


def redis(command: str) -> str:
    with socket.create_connection(("127.0.0.1", 6379)) as connection, connection.makefile() as answers:
        connection.sendall(f"{command}\r\n".encode())
        return answers.readline().strip()


def test_the_database_starts_empty():
    assert redis("DBSIZE") == ":0"


def test_a_counter_counts():
    assert [redis("INCR visits"), redis("INCR visits"), redis("DEL visits")] == [":1", ":2", ":1"]
