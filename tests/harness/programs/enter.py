"""enter.py KEEPER_PID UID GID FOLDER COMMAND...: become COMMAND, in a lab, as the given user."""

import os
import signal
import sys

import kernel


def main(keeper, uid, gid, folder, *command):
    kernel.join(keeper)
    if int(uid) != os.getuid():
        os.setgroups([])
        os.setgid(int(gid))
        os.setuid(int(uid))
    os.chdir(folder)
    os.umask(0o022)
    # Python ignores the last two itself, and a shell ignores the first two for a background job.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
