"""The one rule for where a key and the items may go."""

import ipaddress
import os
import re
import socket
import ssl
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit

from confdiff_jax._support.errors import InputError

OUR_KEY, OPENAI_KEY = "CONFDIFF_API_KEY", "OPENAI_API_KEY"

_URL = re.compile(r"(?i)https?://([^/?#\\\s]+@)?(\[[\da-f:.]+]|[\w.-]+)(:\d+)?(/\S*)?")
_OPENAI = re.compile(r"(?i)https://(\w+\.)?api\.openai\.com(:443)?(/.*)?")
_PLAIN_HEADERS = ("host", "content-length", "transfer-encoding", "accept-encoding")
_OUR_HEADERS = {"content-type": "application/json", "accept": "*/*", "user-agent": "confdiff-jax"}


class Address(NamedTuple):
    """A server's address, and the key that it may have, which is "" if there is none."""

    url: str
    key: str

    @classmethod
    def of(cls, url: str) -> Self:
        """Takes the key from the environment, and refuses to send it where others can read it."""
        if not _URL.fullmatch(url):
            raise InputError("--url needs an address such as http://localhost:11434/v1.")
        keys = map(os.environ.get, cls(url, "").key_variables)
        address = cls(url, next(filter(None, keys), "").strip())
        if not (address.key.isascii() and address.key.isprintable()):
            raise InputError(
                "The key has a line break, or a character that no key has. Copy it again."
            )
        if address.key and urlsplit(url).scheme == "http" and not address.is_loopback:
            raise InputError(
                f"--url starts with http://, so anybody on the network could read {OUR_KEY}. Use "
                "https:// or an SSH tunnel to localhost, or unset it if the server needs no key."
            )
        return address

    @property
    def is_openai(self) -> bool:
        return bool(_OPENAI.fullmatch(self.url))

    @property
    def is_loopback(self) -> bool:
        """Whether it is on this machine. Servers often print 0.0.0.0 as their address."""
        host = str(urlsplit(self.url).hostname).removesuffix(".")
        try:
            number = ipaddress.ip_address(host if ":" in host else socket.inet_aton(host))
        except (OSError, ValueError):
            return host == "localhost"
        number = getattr(number, "ipv4_mapped", None) or number
        return number.is_loopback or number.is_unspecified

    @property
    def key_variables(self) -> tuple[str, ...]:
        return (OUR_KEY, OPENAI_KEY) if self.is_openai else (OUR_KEY,)

    def http_options(self) -> dict[str, Any]:
        """Returns the arguments for an HTTP client that sends nothing anywhere else."""
        options: dict[str, Any] = {"follow_redirects": False}
        if not self.is_openai:
            options["event_hooks"] = {"request": [self._keep_plain_headers]}
        if self.is_loopback:  # It takes no proxy from the environment, but still its certificates.
            options |= {"trust_env": False, "verify": ssl.create_default_context()}
        return options

    def _keep_plain_headers(self, request: Any) -> None:
        """Drops what the openai package adds, which has ids and keys from the environment."""
        has_login = urlsplit(self.url).username is not None
        for name in set(request.headers) - {*_PLAIN_HEADERS, *["authorization"] * has_login}:
            del request.headers[name]
        request.headers.update(_OUR_HEADERS)
        if self.key and not has_login:
            request.headers["authorization"] = f"Bearer {self.key}"
