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
_ERRORS = ("error", "errors", "errorcode", "errormessage")
_ABOUT_AN_ERROR = (*_ERRORS, "code", "message", "detail", "details", "reason", "type", "retryable", "declinecode")
_GATEWAY_CODES = (502, 504)  # what is behind the gateway may have done the work


def explicit_status(data: Any) -> Status:
    """OK unless a field says otherwise. An `error` counts only where the result holds nothing else."""
    if not isinstance(data, dict):
        return Status.OK
    fields = {name.replace("_", "").lower(): value for name, value in data.items()}
    if any(fields.get(name) is True for name in _SUCCESS_FLAGS):
        return Status.OK
    codes = [code for name in _HTTP_CODES if type(code := fields.get(name)) is int]
    if any(code in _GATEWAY_CODES for code in codes):
        return Status.UNKNOWN
    declined = (
        any(fields.get(name) is False for name in _SUCCESS_FLAGS)
        or any(fields.get(name) is True for name in _FAILURE_FLAGS)
        or any(type(fields.get(name)) is int and fields[name] for name in _EXIT_CODES)
        or any(400 <= code < 600 for code in codes)
        or any(isinstance(fields.get(name), str) and fields[name].lower() in _FAILED_STATES for name in _STATES)
        or (
            any(fields.get(name) for name in _ERRORS)
            and all(name in _ABOUT_AN_ERROR or not value for name, value in fields.items())
        )
    )
    return Status.ERROR if declined else Status.OK
