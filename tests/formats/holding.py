"""Compare what gate gives today with what a release gave."""


def missing(new, old, path="") -> list[str]:
    """Where `new` lacks or changes something of `old`. Fields may be added, at any depth."""
    if isinstance(old, dict) and isinstance(new, dict):
        found = [f"{path}/{key} is gone" for key in old if key not in new]
        for key in old.keys() & new.keys():
            found += missing(new[key], old[key], f"{path}/{key}")
        return found
    if isinstance(old, list) and isinstance(new, list) and len(new) == len(old):
        return [
            each for place, item in enumerate(old) for each in missing(new[place], item, f"{path}/{place}")
        ]
    return [] if new == old else [f"{path} was {old!r}, and is {new!r}"]
