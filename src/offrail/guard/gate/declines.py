"""The fields by which a result says, beyond doubt, that its write did not happen. Only these free a key."""

from typing import Any

from offrail.model.events import Status

# Field names and values of APIs, in lower case and with no underscores.
_SUCCESS_FLAGS = ("ok", "success", "succeeded", "successful")
_FAILURE_FLAGS = ("iserror", "failed", "declined", "error")
_EXIT_CODES = ("exitcode", "returncode", "exitstatus")
_HTTP_CODES = ("status", "statuscode", "httpstatus")
_STATES = ("status", "state", "outcome", "result")
_FAILED_STATES = ("error", "failed", "failure", "declined", "rejected", "denied")
_ERRORS = frozenset(("error", "errors", "errorcode", "errormessage"))
_ABOUT_AN_ERROR = _ERRORS | {"code", "message", "detail", "details", "reason", "type", "retryable", "declinecode"}
_GATEWAY_CODES = (502, 504)  # what is behind the gateway may have done the work


def explicit_status(data: Any) -> Status:
    """OK unless a field says otherwise. An `error` counts only where the result holds nothing else."""
    if not isinstance(data, dict):
        return Status.OK
    fields = {name.replace("_", "").lower(): value for name, value in data.items()}
    said = {_field_status(name, value) for name, value in fields.items()}
    for status in (Status.OK, Status.UNKNOWN, Status.ERROR):
        if status in said:
            return status
    if not _ERRORS.isdisjoint(fields):
        filled = {name for name, value in fields.items() if value}
        if filled & _ERRORS and filled <= _ABOUT_AN_ERROR:
            return Status.ERROR
    return Status.OK


def _field_status(name: str, value: Any) -> Status | None:
    failed = False
    if isinstance(value, bool):
        if name in _SUCCESS_FLAGS:
            return Status.OK if value else Status.ERROR
        failed = value and name in _FAILURE_FLAGS
    elif isinstance(value, int):
        if name in _HTTP_CODES and value in _GATEWAY_CODES:
            return Status.UNKNOWN
        failed = 400 <= value < 600 if name in _HTTP_CODES else name in _EXIT_CODES and value != 0
    elif isinstance(value, str):
        failed = name in _STATES and value.lower() in _FAILED_STATES
    return Status.ERROR if failed else None
