"""How a command that runs until it is interrupted learns that it should stop."""

import asyncio
import signal


def stop_on_signals() -> asyncio.Event:
    stop = asyncio.Event()
    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # Under nohup it is ignored, and stays so.
        signals.append(signal.SIGHUP)
    for each in signals:
        asyncio.get_running_loop().add_signal_handler(each, stop.set)
    return stop
