"""Running the server: binding its port, giving out the links, and serving until it is stopped."""

import contextlib
import dataclasses
import errno
import gc
import ipaddress
import logging
import socket
from collections.abc import Callable

import waitress

from confdiff_jax._support.errors import InputError
from confdiff_jax._support.progress import notice
from confdiff_jax.collecting import crowd, links
from confdiff_jax.collecting.app import LARGEST_REQUEST, create_app
from confdiff_jax.collecting.site import Site

LOOPBACK, DEFAULT_PORT = "127.0.0.1", 8642
# A browser keeps up to six connections, and a process may usually open 1,024 files.
_THREADS, _MOST_CONNECTIONS = 8, 900

Links = list[tuple[str, str]]


def serve(site: Site, host: str | None, port: int | None, tell: Callable[[Links], None]) -> None:
    """Serves until Ctrl-C. Once listening, it calls `tell` with the links, organiser last.

    The port is remembered, so that links survive a restart. The host is not reused, so that a
    folder copied to another machine does not expose that machine to its network.
    """
    before = site.collection
    port = (before.port or DEFAULT_PORT) if port is None else port
    with _listen(host or LOOPBACK, port) as listener:
        address, port = listener.getsockname()[:2]
        is_private = ipaddress.ip_address(address).is_loopback
        shared_host = None if is_private else host
        if (before.host, before.port) != (shared_host, port):
            dataclasses.replace(before, host=shared_host, port=port).write(site.folder)
        if not is_private:
            notice("Warning: this is plain HTTP. Off a network you trust, put it behind TLS.")
        elif before.host:
            notice(f"Warning: the links that you gave out last time need --host {before.host}.")
        else:
            notice("Only this machine can open the links. For others, pass --host 0.0.0.0.")

        # Hides warnings of queued requests.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        server = waitress.create_server(
            create_app(site),
            sockets=[listener],
            threads=_THREADS,
            connection_limit=_MOST_CONNECTIONS,
            asyncore_use_poll=True,
            max_request_body_size=LARGEST_REQUEST,
            # Leaves room for the cookies of other sites on the same host.
            max_request_header_size=4 * LARGEST_REQUEST,
        )
        gc.freeze()  # Or else each full collection would walk all the items while judges wait.
        for routine in (site.watcher, site.chooser, site.assessor):
            routine.start()
        with contextlib.suppress(KeyboardInterrupt):  # Ctrl-C is the normal way to stop.
            tell(_links(site, origin(host or LOOPBACK, port)))
            server.run()


def origin(host: str, port: int) -> str:
    """Returns a link's scheme, host and port. For 0.0.0.0 or ::, it uses this machine's name.

    >>> origin("127.0.0.1", 8642), origin("::1", 80)
    ('http://127.0.0.1:8642', 'http://[::1]:80')
    """
    name = socket.gethostname() if host in ("0.0.0.0", "::") else host
    return f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}"


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is in use. Stop the program that has it, or choose another --port."
            ) from error
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Check --host and --port."
        ) from error


def _links(site: Site, start: str) -> Links:
    """Returns the links to give out. Those who came by the open link have theirs."""
    with site.db.transaction() as db:
        judges, token = links.judges(db), links.organiser_token(db)
        open_token = crowd.OpenLink.read(db).token
    found = [
        (judge.name, f"{start}/judge/{judge.token}/")
        for judge in judges
        if judge.token and judge.joined_at is None
    ]
    found += [(links.OPEN_LINK, f"{start}/join/{open_token}/")] * bool(open_token)
    return [*found, (links.ORGANISER, f"{start}/organiser/{token}/")]
