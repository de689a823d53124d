"""Finds what a client of an earlier release would miss in today's replies and OpenAPI document."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

METHODS = {"get", "put", "post", "patch", "delete", "head", "options"}
CEILINGS, FLOORS = ["maximum", "maxLength", "maxItems"], ["minimum", "minLength", "minItems"]


def losses(old: Any, new: Any, at: str = "") -> Iterator[str]:
    """Where `new` does not contain `old`. Objects may have gained fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name, value in old.items():
            yield from losses(value, new[name], f"{at}.{name}") if name in new else [f"{at}.{name} is gone"]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for place, (was, now) in enumerate(zip(old, new, strict=True)):
            yield from losses(was, now, f"{at}[{place}]")
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield f"{at} was {old!r}, and is {new!r}"


def resolved(document: Any, part: Any) -> Any:
    while isinstance(part, dict) and "$ref" in part:
        target = document
        for step in part["$ref"].split("/")[1:]:
            target = target[step]
        part = target | {name: value for name, value in part.items() if name != "$ref"}
    return part


def both(one: Any, other: Any) -> Any:
    joined = {"required": one.get("required", []) + other.get("required", [])}
    return one | other | joined | {"properties": one.get("properties", {}) | other.get("properties", {})}


def forms(document: Any, schema: Any) -> list[Any]:
    """A schema's alternatives, each of at most one type and with no `allOf`, `oneOf` or `anyOf`."""
    schema = resolved(document, schema)
    if isinstance(schema, bool):
        return [{}] if schema else []
    kinds = schema.get("type")
    found = [schema | {"type": kind} for kind in kinds] if isinstance(kinds, list) else [schema]
    choices = [[part] for part in schema.get("allOf", [])] + [schema[it] for it in ("oneOf", "anyOf") if it in schema]
    for choice in choices:
        found = [both(form, other) for form in found for part in choice for other in forms(document, part)]
    return found


def values(form: Any) -> Any:
    return [form["const"]] if "const" in form else form.get("enum")


@dataclass
class Comparison:
    old: Any
    new: Any
    # The pairs of schemas that are being compared, since a schema may refer to itself.
    under_way: set[tuple[int, int]] = field(default_factory=set)

    def breaks(self) -> Iterator[str]:
        for path, item in self.old["paths"].items():
            today = self.new["paths"].get(path, {})
            for method in sorted(METHODS & item.keys()):
                at = f"{method.upper()} {path}"
                if method not in today:
                    yield f"{at} is gone"
                    continue
                yield from self.parameters(item, today, method, at)
                yield from self.operation(item[method], today[method], at)

    def parameters(self, old: Any, new: Any, method: str, at: str) -> Iterator[str]:
        def by_name(document: Any, item: Any) -> dict[str, Any]:
            listed = [resolved(document, it) for it in item.get("parameters", []) + item[method].get("parameters", [])]
            return {f"{it['in']} parameter {it['name']}": it for it in listed}

        was, now = by_name(self.old, old), by_name(self.new, new)
        yield from (f"{at} {name} is gone" for name in was if name not in now)
        for name, parameter in now.items():
            if parameter.get("required") and not was.get(name, {}).get("required"):
                yield f"{at} {name} is newly required"
            if name in was:
                yield from self.schema(was[name].get("schema", {}), parameter.get("schema", {}), f"{at} {name}", True)

    def operation(self, old: Any, new: Any, at: str) -> Iterator[str]:
        def is_open(document: Any, operation: Any) -> bool:
            return {} in (operation.get("security", document.get("security")) or [{}])

        if is_open(self.old, old) and not is_open(self.new, new):
            yield f"{at} newly needs a key"
        was, now = resolved(self.old, old.get("requestBody", {})), resolved(self.new, new.get("requestBody", {}))
        if now.get("required") and not was.get("required"):
            yield f"{at} body is newly required"
        yield from self.content(was, now, f"{at} body", True)
        for status, reply in old["responses"].items():
            if status not in new["responses"]:
                yield f"{at} {status} is gone"
                continue
            was, now = resolved(self.old, reply), resolved(self.new, new["responses"][status])
            yield from (
                f"{at} {status} {it} is gone" for it in was.get("headers", {}) if it not in now.get("headers", {})
            )
            yield from self.content(was, now, f"{at} {status}", False)

    def content(self, old: Any, new: Any, at: str, is_input: bool) -> Iterator[str]:
        for kind, was in old.get("content", {}).items():
            if (now := new.get("content", {}).get(kind)) is None:
                yield f"{at} {kind} is gone"
            else:
                yield from self.schema(was.get("schema", {}), now.get("schema", {}), at, is_input)

    def schema(self, old: Any, new: Any, at: str, is_input: bool) -> list[str]:
        """Each old form must live on. An input may gain forms, and a reply only more of a type that it had."""
        pair = (id(old), id(new))
        if pair in self.under_way:
            return []
        self.under_way.add(pair)
        was, now, found = forms(self.old, old), forms(self.new, new), []
        kinds = {form.get("type") for form in was}
        if not is_input and None not in kinds:
            found += [f"{at} is retyped: it may be {it.get('type')}" for it in now if it.get("type") not in kinds]
        for form in was:
            kind = form.get("type")
            if kind == "null" and not is_input:
                continue
            wider = [None, "number" if kind == "integer" else kind] if is_input else []
            heirs = [it for it in now if it.get("type") in [kind, *wider] or (kind is None and not is_input)]
            faults = sorted((list(self.form(form, heir, at, is_input)) for heir in heirs), key=len)
            found += faults[0] if faults else [f"{at} is retyped: it is no longer {kind}"]
        self.under_way.remove(pair)
        return found

    def form(self, old: Any, new: Any, at: str, is_input: bool) -> Iterator[str]:
        was, now = values(old), values(new)
        if now is not None and (is_input if was is None else any(it not in now for it in was)):
            yield f"{at} is narrowed to {now}"
        required, requires = set(old.get("required", [])), set(new.get("required", []))
        if is_input:
            yield from (f"{at}.{name} is newly required" for name in sorted(requires - required))
            for bound in CEILINGS + FLOORS:
                sign = 1 if bound in CEILINGS else -1
                if bound in new and (bound not in old or sign * new[bound] < sign * old[bound]):
                    yield f"{at} is narrowed to a {bound} of {new[bound]}"
        for name, schema in old.get("properties", {}).items():
            if name not in new.get("properties", {}):
                yield f"{at}.{name} is gone"
                continue
            if not is_input and name in required - requires:
                yield f"{at}.{name} may be absent"
            yield from self.schema(schema, new["properties"][name], f"{at}.{name}", is_input)
        for inner in ["items", "additionalProperties"]:
            if isinstance(old.get(inner), dict):
                yield from self.schema(old[inner], new.get(inner, {}), f"{at}[]", is_input)


def breaks(old: Any, new: Any) -> list[str]:
    """The changes from one OpenAPI document to another that would break a client."""
    return list(Comparison(old, new).breaks())
