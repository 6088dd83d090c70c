"""Fits the dependencies to the environment, so that installing leaves its packages as they are.

pip builds with the interpreter that it installs for, so this can look at what is there.
"""

import site
from importlib.metadata import distributions
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.version import Version


def installed(name: str) -> Version | None:
    # During a build, pip takes these folders off sys.path.
    folders = site.getsitepackages()
    if site.ENABLE_USER_SITE:
        folders = [site.getusersitepackages(), *folders]
    return next((Version(found.version) for found in distributions(name=name, path=folders)), None)


class Dependencies(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        # The two write the same files, and a requirement cannot say "either".
        xgboost = "xgboost-cpu" if installed("xgboost-cpu") else "xgboost"
        metadata["dependencies"] = [*self.config["dependencies"], xgboost + self.config["xgboost"]]
        # MLflow needs graphene, whose newest release wants dateutil below 3. This has pip take an older graphene.
        if (dateutil := installed("python-dateutil")) and dateutil.major >= 3:
            metadata["dependencies"].append("python-dateutil>=3")
