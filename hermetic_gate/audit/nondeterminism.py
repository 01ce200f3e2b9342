"""Nondeterminism inside the process: the wall clock, unseeded randomness, UUIDs and daemon threads."""

import ast
from collections.abc import Iterator

from hermetic_gate.audit.names import External, Instance, Names
from hermetic_gate.audit.scopes import Call, Function, Module, Scope, start_of
from hermetic_gate.audit.sites import Kind, Site, site_at

_CLOCKS = {
    *("time.time", "time.time_ns", "datetime.date.today"),
    *("datetime.datetime.now", "datetime.datetime.utcnow", "datetime.datetime.today"),
}
# These read the clock unless they are given a time, at this position.
_CLOCKS_BY_DEFAULT = {
    "time.localtime": 0,
    "time.gmtime": 0,
    "time.ctime": 0,
    "time.asctime": 0,
    "time.strftime": 1,
}
_UUIDS = {"uuid.uuid1", "uuid.uuid4", "uuid.uuid6", "uuid.uuid7"}
_ENTROPY = {
    *("os.urandom", "os.getrandom", "random.SystemRandom", "secrets.SystemRandom", "secrets.choice"),
    *(
        "secrets.randbelow",
        "secrets.randbits",
        "secrets.token_bytes",
        "secrets.token_hex",
        "secrets.token_urlsafe",
    ),
}
_GENERATORS = {"random.Random", "numpy.random.default_rng", "numpy.random.RandomState"}
_DRAWS = (
    "betavariate binomial binomialvariate choice choices expovariate gammavariate gauss getrandbits "
    "lognormvariate normal normalvariate paretovariate permutation poisson rand randbytes randint randn random "
    "random_sample randrange sample shuffle standard_normal triangular uniform vonmisesvariate weibullvariate"
)
_SHARED_DRAWS = {f"{owner}.{draw}" for owner in ("random", "numpy.random") for draw in _DRAWS.split()}
_SET_UP = {
    "setUp",
    "setUpClass",
    "setUpModule",
    "setup_method",
    "setup_class",
    "setup_function",
    "setup_module",
}
_THREADS = {"threading.Thread", "threading.Timer"}
_DAEMON = "makes a daemon thread, which can outlive its test"


def nondeterministic_sites(module: Module, names: Names) -> Iterator[Site]:
    called = names.library_calls(module)
    seeds = [
        (call, each) for call, each in called if each.name.endswith(".seed") and call.gives(0, "a", "seed")
    ]
    for call, callee in called:
        if found := _always(callee.name) or _in_this_call(call, callee.name, seeds, names):
            yield site_at(call.node, call.scope, found[0], callee.name, found[1])
    for call in module.calls:
        factory = call.argument(None, "default_factory", "default", "factory")
        if factory and (found := _always(name := names.library_name(factory, call.scope))):
            yield site_at(factory, call.scope, found[0], name, found[1])
    for target, source in module.stores:
        is_set = target.attr == "daemon" and isinstance(source.value, ast.Constant) and source.value.value
        if is_set and _is_thread(target.value, source.scope, names):
            yield site_at(target, source.scope, "daemon-thread", "threading.Thread().daemon", _DAEMON)


def _always(name: str) -> tuple[Kind, str] | None:
    if name in _CLOCKS:
        return "clock", "reads the wall clock"
    if name in _UUIDS:
        return "uuid", "makes a different UUID on every run"
    if name in _ENTROPY:
        return "random", "draws from the system, which no seed fixes"
    return None


def _in_this_call(
    call: Call, name: str, seeds: list[tuple[Call, External]], names: Names
) -> tuple[Kind, str] | None:
    owner, _, method = name.rpartition(".")
    if name in _CLOCKS_BY_DEFAULT and not call.gives(_CLOCKS_BY_DEFAULT[name]):
        return _always("time.time")
    if name.startswith("time.clock_gettime") and "REALTIME" in names.library_name(
        call.argument(0), call.scope
    ):
        return _always("time.time")
    if (
        name in _GENERATORS
        and not call.gives(0, "x", "seed")
        and all(each.origin != call for _, each in seeds)
    ):
        return "random", "makes a generator with no seed"
    if name in _SHARED_DRAWS and not any(
        each.name == f"{owner}.seed" and _precedes(seed, call) for seed, each in seeds
    ):
        return "random", "draws with no seed"
    is_thread = owner.removesuffix("()") in _THREADS
    if (
        (name in _THREADS and call.enables(None, "daemon"))
        or (is_thread and method == "setDaemon" and call.enables(0, "daemonic"))
        or name == "_thread.start_new_thread"
    ):
        return "daemon-thread", _DAEMON
    return None


def _precedes(seed: Call, draw: Call) -> bool:
    """Whether the seed is set earlier in the same code, in the code around it, or in a test's set-up."""
    where = seed.scope
    if (
        where.parent
        and (where.name.rpartition(".")[2] in _SET_UP or _is_autouse(where))
        and where is not draw.scope
    ):
        return where.parent in draw.scope.outwards()
    runs_later = False
    for scope in draw.scope.outwards():
        if scope is where:
            return runs_later or start_of(seed.node) < start_of(draw.node)
        runs_later |= isinstance(scope.node, Function)
    return False


def _is_autouse(function: Scope) -> bool:
    decorators = getattr(function.node, "decorator_list", ())
    return any(
        isinstance(each, ast.Call) and Call(each, function).enables(None, "autouse") for each in decorators
    )


def _is_thread(node: ast.expr, scope: Scope, names: Names) -> bool:
    """An instance of a subclass is known by a method that it inherits."""
    if isinstance(names.resolve(node, scope), Instance):
        return (
            names.library_name(ast.Attribute(node, "is_alive", ast.Load()), scope).partition("()")[0]
            in _THREADS
        )
    return names.library_name(node, scope).removesuffix("()") in _THREADS
