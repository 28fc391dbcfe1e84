"""Put the lessons into the wheel. Settings alone cannot, since the package lies among them."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class LessonsHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        for lesson in Path(self.root, "notebooks").glob("[0-9][0-9]_*.ipynb"):
            build_data["force_include"][str(lesson)] = f"batchlab/_lessons/{lesson.name}"
