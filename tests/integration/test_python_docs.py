"""The examples in docs/python.md, as a user would run them."""

import asyncio
import re
import sys
from pathlib import Path

from callsheet.kit.process import run_service
from tests.support.builders import a_node
from tests.support.live import callsheet, up, write_manifests

PAGE = Path(__file__).parents[2] / "docs" / "python.md"


async def test_the_client_example_books_a_show_and_the_subscriber_catches_up_with_it(tmp_path, capsys):
    client, printed, subscriber = re.findall(r"```(?:python|text)\n(.*?)```", PAGE.read_text(), re.DOTALL)
    fleet = write_manifests(tmp_path / "fleet.json", a_node("studio-1", cards=1))
    with up(tmp_path, "--fleet", fleet) as live:
        ran = callsheet("-c", client, program=[sys.executable], env={"CALLSHEET_DATA_DIR": str(live.data_dir)})
        assert (ran.code, ran.out) == (0, printed), ran.err

        module, stop = {}, asyncio.Event()
        exec(subscriber, module)
        service = asyncio.create_task(run_service(module["SERVICE"], live.settings, stop, lambda: None))
        while not (heard := capsys.readouterr().out) and not service.done():
            await asyncio.sleep(0.05)
        stop.set()
        await service
    assert heard == "interview: bundle.completed\n"
