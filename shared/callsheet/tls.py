"""TLS for a client of NATS or Redis. The server's certificate and host name are always checked."""

import ssl

from callsheet.errors import InvalidInput
from callsheet.settings import Settings, variable_of


def client_context(settings: Settings, server: str) -> ssl.SSLContext:
    """From the settings that begin with `server`. Without a CA file, the system's authorities count."""
    ca, cert, key = (f"{server}_{part}_file" for part in ("ca", "cert", "key"))
    try:
        context = ssl.create_default_context(cafile=getattr(settings, ca))
    except OSError as error:
        raise InvalidInput(f"{variable_of(ca)}: cannot load {getattr(settings, ca)} ({error})") from None
    if getattr(settings, cert):
        try:
            # The empty password keeps OpenSSL from asking for one on the terminal.
            context.load_cert_chain(getattr(settings, cert), getattr(settings, key), password="")
        except OSError as error:
            raise InvalidInput(
                f"{variable_of(cert)} and {variable_of(key)} must name a PEM certificate "
                f"and its unencrypted key ({error})"
            ) from None
    return context
