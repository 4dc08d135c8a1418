"""Read the modules whose code is counted, without running them."""

import ast
import functools
import importlib.util
import sys
import sysconfig
import tokenize
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import ops
from dslbench.experiments.code import UncountableError, syntax

_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]


@dataclass
class Module:
    name: str
    path: Path
    definitions: dict[str, str] = field(default_factory=dict)
    """By name, the source of the statements that bind it or change it."""
    imports: dict[str, str] = field(default_factory=dict)
    starred: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Home:
    """A backend's folder or file, or the file of a user's operator."""

    package: str
    path: Path
    neighbours: tuple[str, ...] = ()
    """Other packages that are the same author's."""

    @classmethod
    def of_backend(cls, name: str) -> "Home":
        package = ops.package_of(name)
        path, *_ = getattr(package, "__path__", [package.__file__])
        return cls(package.__name__, Path(path).resolve())

    @property
    def folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    def module(self, name: str) -> Module | None:
        """None if there is no such module, or if it is a library's."""
        return _module(self, name)

    def modules(self, files: Iterable[Path]) -> Iterator[Module]:
        for file in files:
            parts = file.relative_to(self.path).with_suffix("").parts
            name = ".".join([self.package, *parts]).removesuffix(".__init__")
            if file.suffix == ".py" and (module := self.module(name)):
                yield module

    def resolve(self, name: str, seen: tuple[str, ...] = ()) -> tuple[Module | None, str]:
        """The module that defines a dotted name, and the name there; or else the name as it is."""
        parts = name.split(".")
        for at in reversed(range(1, len(parts) + 1) if name not in seen else ()):
            if module := self.module(".".join(parts[:at])):
                if not parts[at:]:
                    return module, ""
                local, *attributes = parts[at:]
                if local in module.definitions:
                    return module, local
                origins = [f"{star}.{local}" for star in module.starred]
                origins = [module.imports[local]] if local in module.imports else origins
                found = [self.resolve(".".join([o, *attributes]), (*seen, name)) for o in origins]
                return max(found, key=lambda pair: bool(pair[0]), default=(None, ""))
        return None, name


@functools.cache
def _module(home: Home, name: str) -> Module | None:
    if f"{name}.".startswith(f"{home.package}."):
        root, inner = home.path, name.removeprefix(home.package).split(".")[1:]
    else:
        top, *inner = name.split(".")
        if (found := _helpers(top, top in ("ops", *home.neighbours))) is None:
            return None
        root = found
    stem = root.joinpath(*inner)
    if any(Path(f"{stem}{suffix}").is_file() for suffix in EXTENSION_SUFFIXES):
        raise UncountableError(f"{name} is a compiled module")
    files = [stem / "__init__.py", Path(f"{stem}.py") if inner else root]
    return next((_parse(name, file) for file in files if file.is_file()), None)


@functools.cache
def _helpers(top: str, ours: bool) -> Path | None:
    """Our own package, or a lone file that nobody installed. A language is neither."""
    spec = None if top in sys.stdlib_module_names else importlib.util.find_spec(top)
    if spec and spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations))) if ours else None
    path = Path(spec.origin if spec and spec.origin else "")
    return path if path.suffix == ".py" and not any(map(path.is_relative_to, _INSTALLED)) else None


def read(path: Path) -> str:
    with tokenize.open(path) as file:  # As Python reads it: with a BOM, or in its own encoding.
        return file.read()


@functools.cache
def _parse(name: str, path: Path) -> Module:
    module, text = Module(name, path), read(path)
    tree, lines = syntax.tree(text), text.split("\n")
    parent = name if path.stem == "__init__" else name.rpartition(".")[0]
    for node in ast.walk(tree):
        _note_import(module, node, parent)
    imported = set(module.imports)  # `torch.backends.x = y` and `ext = None` define nothing.
    for node in _statements(tree.body):
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        own = lines[first - 1 : node.end_lineno]
        source = ast.unparse(node) if node.col_offset else "\n".join(own)
        changes = not isinstance(node, ast.FunctionDef | ast.ClassDef)
        names = [n for n in dict.fromkeys(_affected(node)) if not (changes and n in imported)]
        if names:
            earlier = module.definitions.get(names[0])
            module.definitions[names[0]] = f"{earlier}\n{source}" if earlier else source
            module.imports |= dict.fromkeys(names[1:], f"{name}.{names[0]}")
    return module


def _note_import(module: Module, node: ast.AST, parent: str) -> None:
    match node:
        case ast.ImportFrom(origin, aliases, level):
            base = importlib.util.resolve_name("." * (level or 0) + (origin or ""), parent or ".")
            module.starred += [base for alias in aliases if alias.name == "*"]
            module.imports |= {one.asname or one.name: f"{base}.{one.name}" for one in aliases}
        case ast.Import(aliases):
            for alias in aliases:
                top = alias.name.partition(".")[0]
                module.imports[alias.asname or top] = alias.name if alias.asname else top


def _statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Those that an import runs, from every branch."""
    for node in body:
        match node:
            case ast.If(ast.Compare(ast.Name("__name__"))):
                pass
            case ast.If(_, first, second):
                yield from _statements([*first, *second])
            case ast.Try(first, handlers, second, last):
                handling = (statement for handler in handlers for statement in handler.body)
                yield from _statements([*first, *handling, *second, *last])
            case _:
                yield node


def _affected(node: ast.AST) -> Iterator[str]:
    """The names that a statement binds, or whose values it changes, as `TABLE[key] = f` does."""
    match node:
        case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Name(name):
            yield name
        case ast.Assign(nodes) | ast.Tuple(nodes) | ast.List(nodes):
            for one in nodes:
                yield from _affected(one)
        case ast.For(body=body) | ast.With(body=body):
            for statement in body:
                yield from _affected(statement)
        case (
            ast.AnnAssign(inner)
            | ast.AugAssign(inner)
            | ast.Subscript(inner)
            | ast.Attribute(inner)
            | ast.Expr(ast.Call(ast.Attribute(inner)))
        ):
            yield from _affected(inner)
