"""What a port number suggests. Ports weigh behaviour; they are never a model's input."""

from ...shared.compiled import step

FIRST_HIGH_PORT = 1024

# Sessions on these begin with a login, and people seldom open many alike in a row.
_REMOTE_LOGIN = (21, 22, 23, 512, 513, 2121, 2222, 2323, 3389, 5900, 5901)
# These take logins too, but programs open them over and over in ordinary use.
_BUSY_LOGIN = (25, 88, 110, 139, 143, 389, 445, 465, 587, 636, 993, 995, 1433, 1521, 3306, 5432)
_WEB = (80, 443, 3000, 5000, 8443, 8888, 9000)
_SECURE_WEB = (443, 8443)
_FIRST_ALTERNATE_WEB, _LAST_ALTERNATE_WEB = 8000, 8099
_FIRST_TRACEROUTE, _LAST_TRACEROUTE = 33434, 33534


@step
def is_remote_login(port: int) -> bool:
    return port in _REMOTE_LOGIN


@step
def is_busy_login(port: int) -> bool:
    return port in _BUSY_LOGIN


@step
def is_web(port: int) -> bool:
    return port in _WEB or _FIRST_ALTERNATE_WEB <= port <= _LAST_ALTERNATE_WEB


@step
def is_secure_web(port: int) -> bool:
    return port in _SECURE_WEB


@step
def is_traceroute(port: int) -> bool:
    return _FIRST_TRACEROUTE <= port <= _LAST_TRACEROUTE
