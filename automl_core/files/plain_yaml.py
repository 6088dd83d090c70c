"""YAML as plain data: it runs no code, is bounded in size, and keeps names as they were typed."""

import re
from typing import Any

import yaml

from automl_core.errors import AutoMLError

# Both are far beyond any real recipe, and stop a short file from exhausting the stack or the memory.
MAX_DEPTH = 20
MAX_VALUES = 100_000
# By depth, the keys that hold names or labels. YAML would read no as false, and 010 as 8.
TEXT_KEYS = {
    1: ("target", "positive", "groups", "time", "weights", "ignore", "keep"),
    2: ("sheet", "experiment", "run_name", "register"),
}
BY_COLUMN = ("types", "monotone")  # their own keys are names


def parse_yaml(text: str | bytes, what: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        problem = " ".join(str(error).split())
        raise AutoMLError(f"Cannot read {what}: {problem}. Write it as plain YAML data, in UTF-8.") from None


class _Loader(yaml.SafeLoader):
    def __init__(self, stream: str | bytes) -> None:
        super().__init__(stream)
        self.depth = 0
        self.sizes: dict[yaml.Node, int] = {}  # how many values a node stands for, once aliases are expanded

    def get_mark(self) -> yaml.Mark:
        """Without the source text: an error would quote a fragment of it, which may be of a password."""
        return yaml.Mark(self.name, self.index, self.line, self.column, None, 0)

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            return super().compose_node(parent, index)
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise yaml.YAMLError(f"it is nested over {MAX_DEPTH} levels deep")
        node: Any = super().compose_node(parent, index)
        self.depth -= 1
        # A child with no size yet is an alias of its own ancestor, and has no end.
        self.sizes[node] = 1 + sum(self.sizes.get(child, MAX_VALUES) for child in _children(node))
        if self.sizes[node] > MAX_VALUES:
            raise yaml.YAMLError(f"it holds over {MAX_VALUES:,} values once its aliases are expanded")
        for name in _names(node, getattr(index, "value", None), self.depth):
            if name.tag.endswith((":bool", ":int", ":float", ":timestamp")):
                name.tag = "tag:yaml.org,2002:str"
        return node

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.YAMLError(f"the key {key.value!r} is repeated on line {key.start_mark.line + 1}")
            seen.add(key.value)
        return super().construct_mapping(node, deep)


# PyYAML takes 1e-3 for text.
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), "-+0123456789")


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [part for pair in node.value for part in pair]
    return node.value if isinstance(node, yaml.SequenceNode) else []


def _names(node: yaml.Node, key: Any, depth: int) -> list[yaml.Node]:
    """The parts of a key's value that are names."""
    if isinstance(node, yaml.MappingNode):
        return [name for name, _ in node.value] if key in BY_COLUMN else []
    if key not in TEXT_KEYS.get(depth, ()):
        return []
    if isinstance(node, yaml.SequenceNode):
        return node.value
    is_switch = key == "time" and node.value.lower() == "false"
    return [] if is_switch else [node]
