"""`logs`."""

import asyncio
import codecs
import contextlib
import sys
from collections.abc import Sequence

import click

from callsheet.cli.completing import ids_of
from callsheet.cli.declare import command
from callsheet.cli.invocation import Invocation
from callsheet.cli.output import Output
from callsheet.cli.text import plain
from callsheet.client import Client
from callsheet.client.logs import choose_logs, log_label
from callsheet.errors import NotFound
from callsheet.json_views.bundles import instance_json
from callsheet.json_views.values import Json
from callsheet.model.booking import Booking
from callsheet.model.bundle import Replica
from callsheet.model.status import Phase

_RETRY_S = 0.25
_LAST_WORDS_S = 1
"""How long a follow goes on once the bundle has finished, to fetch what the jobs wrote as they stopped."""
_LONGEST_LINE = 65_536


@command()
@click.argument("bundle_id", metavar="ID", shell_complete=ids_of("bundle"))
@click.option("--job", metavar="NAME", help="Only this job.")
@click.option("--instance", type=click.IntRange(min=0), metavar="N", help="Only this instance.")
@click.option("--replica", type=click.Choice([replica.value for replica in Replica]), help="Only this replica.")
@click.option("-w", "-f", "--follow", "--watch", is_flag=True, help="Keep printing until the bundle has finished.")
async def logs(
    invocation: Invocation, bundle_id: str, job: str | None, instance: int | None, replica: str | None, follow: bool
) -> None:
    """Show what a bundle's jobs wrote. Where there are several, each line begins with the job's name."""
    output = invocation.output
    output.streaming = follow
    async with await invocation.connect() as client:
        status = await client.bundle(bundle_id)
        if follow and status.phase is Phase.PENDING:
            output.note(f"{bundle_id} is pending; waiting for it to be booked")
            status = await client.wait(bundle_id, *set(Phase) - {Phase.PENDING}) or status
        bookings = choose_logs(status, job, instance, replica)
        printers = [_Printer(booking, output, labelled=len(bookings) > 1) for booking in bookings]
        if follow:
            await _follow(client, bundle_id, printers)
        else:
            await _read(client, bundle_id, printers, output)


class _Printer:
    """One job's output. A pipe gets its bytes as they are; a terminal gets nothing that it would act on."""

    def __init__(self, booking: Booking, output: Output, *, labelled: bool) -> None:
        self.booking = booking
        self._output = output
        self._prefix = f"[{log_label(booking)}] " if labelled else ""
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._open_line = ""

    def json(self, data: bytes) -> Json:
        return instance_json(self.booking) | {"text": self._decoder.decode(data)}

    def print(self, data: bytes) -> None:
        if self._output.as_json:
            self._output.document({"logs": [self.json(data)]})
        elif self._prefix:
            *lines, self._open_line = (self._open_line + self._decoder.decode(data)).split("\n")
            self._write("".join(f"{self._prefix}{line}\n" for line in lines))
            if len(self._open_line) > _LONGEST_LINE:
                self.finish()
        elif sys.stdout.isatty():
            self._write(self._decoder.decode(data))
        else:
            self._output.write(data)

    def finish(self) -> None:
        if self._open_line:
            self._write(f"{self._prefix}{self._open_line}\n")
            self._open_line = ""

    def _write(self, text: str) -> None:
        self._output.write(plain(text, keep="\n\r\t") if sys.stdout.isatty() else text)


async def _read(client: Client, bundle_id: str, printers: Sequence[_Printer], output: Output) -> None:
    documents, missing = [], []
    for printer in printers:
        try:
            data = b"".join([chunk async for chunk in client.logs(bundle_id, printer.booking)])
        except NotFound as error:
            missing.append(f"{log_label(printer.booking)}: {error}")
            continue
        if output.as_json:
            documents.append(printer.json(data))
        else:
            printer.print(data)
            printer.finish()
    if len(missing) == len(printers):
        raise NotFound("\n".join(missing))
    for message in missing:
        output.note(f"note: {message}")
    if output.as_json:
        output.document({"logs": documents})


async def _follow(client: Client, bundle_id: str, printers: Sequence[_Printer]) -> None:
    async def relay(printer: _Printer) -> None:
        while True:
            with contextlib.suppress(NotFound):  # The job has not started yet.
                async for chunk in client.logs(bundle_id, printer.booking, follow=True):
                    printer.print(chunk)
            await asyncio.sleep(_RETRY_S)

    async with asyncio.TaskGroup() as group:
        relays = [group.create_task(relay(printer)) for printer in printers]
        await client.wait(bundle_id)
        await asyncio.sleep(_LAST_WORDS_S)
        for each in relays:
            each.cancel()
    for printer in printers:
        printer.finish()
