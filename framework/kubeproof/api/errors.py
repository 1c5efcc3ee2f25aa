"""What an API server can answer instead of success."""

from kubeproof.errors import BadInput, ClusterError, KubeproofError


class ApiError(KubeproofError):
    """The API server refused a request. `code`, `reason` and `message` are its own."""

    def __init__(self, request: str, code: int, reason: str, message: str) -> None:
        super().__init__(request, code, reason, message)
        self.request = request
        self.code = code
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return f"{self.request} was refused ({self.code} {self.reason or 'with no reason'}): {self.message}"


class NotFound(ApiError):
    pass


class AlreadyExists(ApiError):
    pass


class Conflict(ApiError):
    pass


class Forbidden(ApiError):
    pass


class Gone(ApiError):
    """The server no longer has the history that was asked for."""


class Unreachable(ClusterError):
    pass


class UnknownKind(BadInput):
    pass


def refusal(request: str, code: int, reason: str, message: str) -> ApiError:
    conflict = AlreadyExists if reason == "AlreadyExists" else Conflict
    kinds: dict[int, type[ApiError]] = {403: Forbidden, 404: NotFound, 409: conflict, 410: Gone}
    return kinds.get(code, ApiError)(request, code, reason, message)
