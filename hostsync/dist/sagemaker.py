"""SageMaker's description of a training job, which is JSON in environment variables."""

from __future__ import annotations

import os

from .errors import RankError


def is_sagemaker_distributed() -> bool:
    """Whether SageMaker's data-parallel library is switched on."""
    training = _json("SM_TRAINING_ENV") or {}
    parameters = training.get("additional_framework_parameters") or {} if isinstance(training, dict) else None
    if not isinstance(parameters, dict):
        raise RankError("SM_TRAINING_ENV must be a JSON object, and its additional_framework_parameters too")
    return str(parameters.get("sagemaker_distributed_dataparallel_enabled")).lower() == "true"


def sagemaker_node() -> int | None:
    hosts, current = _json("SM_HOSTS"), os.environ.get("SM_CURRENT_HOST")
    if hosts is None or not current:
        return None
    if not isinstance(hosts, list) or current not in hosts:
        raise RankError(f"SM_HOSTS must be a JSON list that holds SM_CURRENT_HOST, {current[:60]!r}")
    return hosts.index(current)


def _json(name: str) -> object:
    if not os.environ.get(name, "").strip():
        return None
    import json

    try:
        return json.loads(os.environ[name])
    except (ValueError, RecursionError):
        raise RankError(f"{name} is not valid JSON") from None
