"""Stands in for fastapi-sso, which LiteLLM's proxy imports and conda-forge lacks. No test signs in."""

import sys

from pydantic import BaseModel


class OpenID(BaseModel):
    """The proxy extends this model."""


class DiscoveryDocument:
    """The proxy names this type."""


class MicrosoftSSO:
    """The proxy extends this class."""


for name in ("sso", "sso.base", "sso.microsoft"):
    sys.modules[f"{__name__}.{name}"] = sys.modules[__name__]
