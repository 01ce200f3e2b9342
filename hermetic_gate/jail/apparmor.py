"""What AppArmor has to say about this process, and the profile that lets gate make user namespaces."""

import os
import re
import shlex
import zlib

from hermetic_gate.jail import host

RESTRICTION = "kernel.apparmor_restrict_unprivileged_userns"
_RESTRICTIONS_PROFILE = "unprivileged_userns"


def confining_profile() -> str | None:
    """One that somebody chose for this process, as Docker does."""
    match = re.fullmatch(r"(.+) \(enforce\)\s*", host.read("/proc/self/attr/apparmor/current"))
    return match[1] if match and match[1] != _RESTRICTIONS_PROFILE else None


def commands_to_exempt(program: str) -> list[str]:
    """A profile attaches by the real path of the file that is executed: a script's, not its interpreter's."""
    path = os.path.realpath(program)
    name = f"gate-{zlib.crc32(os.fsencode(path)):08x}"  # so that one installation does not replace another's
    pattern = re.sub(r'[][{}*?^@"\\]', lambda special: f"\\{special[0]}", path)
    profile = f'abi <abi/4.0>, profile {name} "{pattern}" flags=(unconfined) {{ userns, }}'
    return [
        f"printf '%s\\n' {shlex.quote(profile)} | sudo tee /etc/apparmor.d/{name}",
        f"sudo apparmor_parser --replace /etc/apparmor.d/{name}",
    ]
