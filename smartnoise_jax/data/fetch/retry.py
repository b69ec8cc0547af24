"""Waits out a busy service, and gives up at once when there is no network."""

from collections.abc import Callable

import tenacity

from smartnoise_jax.errors import InputError

ATTEMPTS = 6
FIRST_WAIT_SECONDS = 2.0  # doubled after each attempt: about a minute in all
_LONGEST_REASON = 200


class FetchError(InputError):
    """One thing could not be fetched; others still may."""


class ServiceBusyError(FetchError):
    """The service was still busy or away after every attempt."""


class RefusedError(FetchError):
    """The service's answer was an error that waiting will not mend."""


class Service:
    """Sends requests to one service. `is_busy` picks the client's errors that are worth a wait."""

    def __init__(self, name: str, is_busy: Callable[[BaseException], bool]) -> None:
        self.name = name
        self._is_busy = is_busy
        self._has_answered = False

    def ask[Reply](self, request: Callable[[], Reply]) -> Reply:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(ServiceBusyError),
            wait=tenacity.wait_exponential(multiplier=FIRST_WAIT_SECONDS),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            reraise=True,
        )
        return retrying(self._ask_once, request)

    def _ask_once[Reply](self, request: Callable[[], Reply]) -> Reply:
        try:
            reply = request()
        except Exception as error:  # The clients raise anything at all on a malformed reply.
            is_cut_off = _is_connection_error(error)
            if is_cut_off and not self._has_answered:
                raise InputError(f"cannot reach {self.name}; check the network.") from error
            self._has_answered = True
            kind = ServiceBusyError if is_cut_off or self._is_busy(error) else RefusedError
            reason = f"{type(error).__name__}: {error}"[:_LONGEST_REASON]
            raise kind(f"{self.name} failed with {reason}") from error
        self._has_answered = True
        return reply


def is_busy_status(error: BaseException) -> bool:
    return _http_status(error) == 429 or _http_status(error) >= 500


def _http_status(error: BaseException) -> int:
    return getattr(getattr(error, "response", None), "status_code", 0)


def _is_connection_error(error: BaseException | None) -> bool:
    """requests and curl_cffi raise OSErrors, which ccxt and yfinance may wrap in their own."""
    while error is not None and not isinstance(error, OSError):
        error = error.__cause__ or error.__context__
    # A reply that is not JSON is also a ValueError, and one with an error status is still a reply.
    return error is not None and not isinstance(error, ValueError) and _http_status(error) < 400
