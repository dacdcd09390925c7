"""Settings: the user's config file, then the project's, then the environment."""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lorebook import limits
from lorebook.embedding import DEFAULT_MODEL
from lorebook.errors import InvalidFile, InvalidInput
from lorebook.model.record import FORMAT
from lorebook.model.values import as_choice, as_flag, as_mapping, as_names, as_text, as_word
from lorebook.store.files import read_if_there, replace_text, user_path
from lorebook.store.project import CONFIG, Folders, Project

STAGES = ("spelling", "keyword", "vector", "graph", "rescore", "time", "abstain")
VENDORED = (
    "node_modules/",
    "bower_components/",
    "vendor/",
    "vendored/",
    "third_party/",
    "third-party/",
    "site-packages/",
    ".venv/",
    "venv/",
    "Pods/",
)
_BLANK_CONFIG = f"format: {FORMAT}\n"


@dataclass(frozen=True)
class Settings:
    off: frozenset[str] = frozenset()
    """Stages of the pipeline that are switched off."""
    exclude: tuple[str, ...] = VENDORED
    documents: bool = True
    code: bool = True
    git_log: bool = True
    """Whether the repository's own documents, its code and its commits are indexed."""
    sources: tuple[str, ...] = ()
    """Paths inside the project, from its config file, and so not trusted."""
    user_sources: tuple[str, ...] = ()
    conversations: bool = False
    """Only the user's own file for the project can switch it on."""
    github: tuple[str, ...] = ()
    """The repositories whose issues this user has fetched, as `owner/repo`."""
    query_log: bool = True
    model: str = DEFAULT_MODEL
    model_path: Path | None = None


def needs_model(off: frozenset[str]) -> bool:
    return not {"vector", "rescore"} <= off


def as_stages(names: Any) -> frozenset[str]:
    return frozenset(as_choice(name, STAGES) for name in as_names(names))


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(name.replace("\\", "/") for name in as_names(value))


_READERS: dict[str, Callable[[Any], Any]] = {
    "stages": lambda value: {as_choice(k, STAGES): as_flag(on) for k, on in as_mapping(value).items()},
    "exclude": _texts,
    "documents": as_flag,
    "code": as_flag,
    "git_log": as_flag,
    "sources": _texts,
    "query_log": as_flag,
    "model": as_text,
    "model_path": lambda value: user_path(as_text(value)),
    "root": as_text,
    "conversations": as_flag,
    "github": _texts,
}
_EVERYWHERE = ("stages", "exclude", "documents", "code", "git_log", "query_log")
USER_KEYS = (*_EVERYWHERE, "model", "model_path")
PROJECT_KEYS = (*_EVERYWHERE, "sources")
_OWN_KEYS = ("root", "sources", "conversations", "github")


def user_file(project: Project) -> Path:
    """The user's own notes on this project: where it is, and sources that cannot be committed."""
    return project.folders.projects / f"{project.key}.yaml"


def register_project(project: Project) -> None:
    """Note that Lorebook is used here. A read-only home folder only loses the note."""
    if not project.is_user_store and not user_file(project).exists():
        with suppress(OSError):
            replace_text(user_file(project), f"root: {json.dumps(str(project.main_root), ensure_ascii=False)}\n")


def known_projects(folders: Folders) -> dict[Path, Path]:
    """The root that each project's file in the user's folder names."""
    roots = {}
    for path in sorted(folders.projects.glob("*.yaml")):
        with suppress(InvalidFile, KeyError):
            roots[path] = Path(read_config(path, _OWN_KEYS)["root"])
    return roots


def settings_files(project: Project) -> list[Path]:
    stores = [project.public_store, project.private_store] if project.checkout else [project.public_store]
    return [project.folders.home / CONFIG, *(store / CONFIG for store in stores), user_file(project)]


def load_settings(project: Project) -> Settings:
    user_config, *project_configs, own = settings_files(project)
    layers = [read_config(user_config, USER_KEYS)]
    if not project.is_user_store:
        layers += [read_config(path, PROJECT_KEYS) for path in project_configs]
    layers.append(_environment())
    mine = read_config(own, _OWN_KEYS)
    settings = Settings(user_sources=mine.get("sources", ()), conversations=mine.get("conversations", False))
    settings = replace(settings, github=mine.get("github", ()))
    for layer in layers:
        stages = layer.pop("stages", {})
        off = frozenset(stage for stage in STAGES if not stages.get(stage, stage not in settings.off))
        settings = replace(settings, off=off, exclude=settings.exclude + layer.pop("exclude", ()), **layer)
    return settings


def _environment() -> dict[str, Any]:
    names = [name for name in ("model", "model_path") if os.environ.get(f"LOREBOOK_{name.upper()}")]
    layer = {name: _READERS[name](os.environ[f"LOREBOOK_{name.upper()}"]) for name in names}
    try:
        return layer | {"stages": dict.fromkeys(as_stages(os.environ.get("LOREBOOK_OFF", "")), False)}
    except InvalidInput as error:
        raise InvalidInput(f"LOREBOOK_OFF: {error}") from None


def _config_text(path: Path) -> str:
    if path.is_symlink() and path.parent.name == ".lorebook":
        raise InvalidFile(path, "is a link; a project's config must be a real file")
    return read_if_there(path, limits.RECORD_BYTES) or _BLANK_CONFIG


def read_config(path: Path, allowed: tuple[str, ...]) -> dict[str, Any]:
    # Every command reads these files, and importing the YAML parser takes about 8 ms. Lorebook's own two need none.
    if (text := _config_text(path)) == _BLANK_CONFIG:
        return {}
    if "root" in allowed and text.startswith('root: "'):
        with suppress(ValueError):
            return {"root": json.loads(text.removeprefix("root: "))}
    from lorebook.store.record_file import check_format
    from lorebook.store.yaml_text import read_fields

    fields = {as_word(key): field for key, field in read_fields(text, path).items() if field.value != ""}
    if version := fields.pop("format", None):
        check_format(version.value, path, version.line)
    values = {}
    for key, field in fields.items():
        try:
            if key not in allowed:
                where = "only the user's config may set it" if key in USER_KEYS else "no such setting"
                raise InvalidInput(f"{where}; this file takes {', '.join(allowed)}")
            values[key] = _READERS[key](field.value)
        except InvalidInput as error:
            raise InvalidFile(path, f"{key}: {error}", field.line) from None
    return values


def edited_config(path: Path, changes: Mapping[str, Any]) -> str:
    """The config file's text with these keys set, or removed where their value is None."""
    from lorebook.store.yaml_text import edit, read_fields

    text = _config_text(path)
    fields = read_fields(text, path)
    spelled = {as_word(key): key for key in fields}
    wanted = {spelled.get(key, key): value for key, value in changes.items()}
    removed = {key for key, value in wanted.items() if value is None}
    return edit(text, fields, {key: value for key, value in wanted.items() if key not in removed}, removed)
