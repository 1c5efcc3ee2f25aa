"""A command in a running container, with its streams on channels."""

import asyncio
import contextlib
import fcntl
import json
import os
import termios
from collections.abc import Mapping

from kubeproof.api import Object
from kubeproof.errors import ClusterError
from kubeproof.runtime.container import RunningContainer
from kubeproof.runtime.streams.channel import Channel

_LAST_OUTPUT_SECONDS = 2  # What the command has left running may hold its output open.


async def execute(
    container: RunningContainer, words: list[str], channels: Mapping[str, Channel], is_tty: bool
) -> Object:
    """`channels` are by the names stdin, stdout, stderr and resize. Returns the outcome as a Status."""
    ours, theirs = _terminal() if is_tty else _pipes(channels)
    copying: list[asyncio.Task[None]] = []
    try:
        try:
            process = container.actions.start(words, theirs)
        except (ValueError, ClusterError) as error:
            return {"status": "Failure", "reason": "InternalError", "code": 500, "message": str(error)}
        finally:
            for each in {*theirs}:
                os.close(each)
        outputs = [name for name in ("stdout", "stderr") if name in ours and name in channels]
        copying = [asyncio.create_task(_copy_out(ours[name], channels[name])) for name in outputs]
        if "resize" in channels:
            copying.append(asyncio.create_task(_resize(channels["resize"], ours["stdout"])))
        if "stdin" in channels:
            copying.append(asyncio.create_task(_copy_in(channels["stdin"], ours.pop("stdin"))))
        code = await asyncio.wrap_future(process.exit)
        for name in outputs:  # All that it has written is in the pipe by now.
            await _drained(ours[name], copying[outputs.index(name)])
        return _status_of(code)
    finally:
        for task in copying:
            task.cancel()
        await asyncio.gather(*copying, return_exceptions=True)
        for each in ours.values():
            os.close(each)


def _status_of(code: int) -> Object:
    if code == 0:
        return {"status": "Success"}
    failure = {"status": "Failure", "message": f"command terminated with non-zero exit code: {code}"}
    return failure | {
        "reason": "NonZeroExitCode",
        "details": {"causes": [{"reason": "ExitCode", "message": str(code)}]},
    }


def _pipes(channels: Mapping[str, Channel]) -> tuple[dict[str, int], list[int]]:
    ours, theirs = {}, []
    for name in ("stdin", "stdout", "stderr"):
        if name not in channels:
            theirs.append(os.open(os.devnull, os.O_RDWR))
            continue
        readable, writable = os.pipe()
        os.fchmod(readable, 0o666)  # Any user may open it again as /dev/stdout.
        ours[name] = writable if name == "stdin" else readable
        theirs.append(readable if name == "stdin" else writable)
        os.set_blocking(ours[name], False)
    return ours, theirs


def _terminal() -> tuple[dict[str, int], list[int]]:
    ours, theirs = os.openpty()
    os.set_blocking(ours, False)
    return {"stdin": os.dup(ours), "stdout": ours}, [theirs] * 3


async def _ready(descriptor: int, *, to_write: bool) -> None:
    loop, is_ready = asyncio.get_running_loop(), asyncio.Event()
    (loop.add_writer if to_write else loop.add_reader)(descriptor, is_ready.set)
    try:
        await is_ready.wait()
    finally:
        (loop.remove_writer if to_write else loop.remove_reader)(descriptor)


async def _copy_out(descriptor: int, channel: Channel) -> None:
    with contextlib.suppress(OSError):  # That is how a terminal ends.
        while True:
            await _ready(descriptor, to_write=False)
            if not (data := os.read(descriptor, 2**16)):
                return
            await channel.send(data)


async def _drained(descriptor: int, copying: asyncio.Task[None]) -> None:
    """A slow client gets all the time it needs."""
    while not (await asyncio.wait([copying], timeout=_LAST_OUTPUT_SECONDS))[0]:
        if not any(fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4))):
            return


async def _copy_in(channel: Channel, descriptor: int) -> None:
    try:
        with contextlib.suppress(OSError):  # The command does not read it all.
            while data := await channel.receive():
                while data:
                    await _ready(descriptor, to_write=True)
                    data = data[os.write(descriptor, data) :]
    finally:
        channel.discard()
        os.close(descriptor)


async def _resize(channel: Channel, terminal: int) -> None:
    while data := await channel.receive():
        with contextlib.suppress(ValueError, LookupError, TypeError, termios.error):
            size = json.loads(data.splitlines()[-1])
            termios.tcsetwinsize(terminal, (size["Height"], size["Width"]))
