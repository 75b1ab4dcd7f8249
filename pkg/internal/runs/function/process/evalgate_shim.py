"""Calls a user's functions for evalgate. The messages are described in process.go."""

from __future__ import annotations

import asyncio
import dataclasses
import datetime
import decimal
import importlib
import importlib.util
import inspect
import json
import os
import queue
import signal
import socket
import sys
import threading
import traceback
import uuid
from collections.abc import Callable
from pathlib import Path
from types import FrameType, ModuleType
from typing import TypedDict


class Request(TypedDict, total=False):
    do: str
    file: str
    name: str
    argument: object


class MissingError(Exception):
    """The file has no function of that name."""


def load_module(file: Path) -> ModuleType:
    """Returns the module that the user's other files get by importing this one, so that they share its state."""
    for module in list(sys.modules.values()):
        loaded = vars(module).get("__file__") if type(module) is ModuleType else None
        if isinstance(loaded, str) and os.path.basename(loaded) == file.name and Path(loaded).resolve() == file:
            return module
    root, parts = file.parent, [] if file.stem == "__init__" else [file.stem]
    while (root / "__init__.py").exists():
        root, parts = root.parent, [root.name, *parts]
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    name = ".".join(parts)
    if len(parts) > 1:
        module = importlib.import_module(name)
        if Path(module.__file__ or "").resolve() == file:
            return module
    if name in sys.modules:  # the file is named like something else that is loaded
        name = f"{file.stem}_{uuid.uuid4().hex}"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def plain(value: object) -> object:
    """Gives JSON's form of the common values that have none."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, (decimal.Decimal, uuid.UUID)):
        return str(value)
    if isinstance(value, (set, frozenset)):
        return list(value)
    for method in ("model_dump", "tolist"):  # pydantic's and numpy's
        if callable(convert := getattr(value, method, None)):
            return convert()
    raise TypeError(f"the result holds a {type(value).__name__}, which is not JSON")


def users_frames(frames: list[traceback.FrameSummary]) -> str:
    plumbing = (__file__, os.path.dirname(asyncio.__file__), os.path.dirname(json.__file__), "<frozen importlib")
    kept = [frame for frame in frames if not frame.filename.startswith(plumbing)]
    return "".join(["Traceback (most recent call last):\n", *traceback.format_list(kept)]) if kept else ""


class Shim:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.sending = threading.Lock()
        self.requests: queue.Queue[Request] = queue.Queue()
        self.functions: dict[tuple[str, str], Callable[[object], object]] = {}
        # One loop serves every call, since async clients are tied to the loop that they were first used on.
        self.loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self.loop)
        self.awaited: object = None

    def send(self, line: str) -> None:
        with self.sending:
            self.connection.sendall(line.encode() + b"\n")

    def listen(self) -> None:
        """Runs beside the function, to say where it is stuck, and to end everything if evalgate is killed."""
        try:
            for line in self.connection.makefile("rb"):
                request: Request = json.loads(line)
                if request["do"] == "where":
                    self.send(json.dumps({"traceback": self.where()}))
                else:
                    self.requests.put(request)
        finally:
            if sys.platform != "win32":
                os.killpg(0, signal.SIGKILL)
            os._exit(1)

    def where(self) -> str:
        frames: list[FrameType] = []
        awaited = self.awaited
        while inspect.iscoroutine(awaited) and awaited.cr_frame and not awaited.cr_running:
            frames.append(awaited.cr_frame)
            awaited = awaited.cr_await
        if frames:
            return users_frames(traceback.StackSummary.extract((frame, frame.f_lineno) for frame in frames))
        return users_frames(traceback.extract_stack(sys._current_frames()[threading.main_thread().ident or 0]))

    def find(self, file: str, name: str) -> Callable[[object], object]:
        if (file, name) not in self.functions:
            function = getattr(load_module(Path(file).resolve()), name, None)
            if not callable(function):
                raise MissingError
            self.functions[file, name] = function
        return self.functions[file, name]

    def answer(self, request: Request) -> str:
        try:
            function = self.find(request["file"], request["name"])
            result = function(request["argument"]) if request["do"] == "call" else None
            if inspect.isawaitable(result):
                self.awaited = result
                result = self.loop.run_until_complete(result)
            return json.dumps({"result": result}, allow_nan=False, default=plain)
        except MissingError:
            return json.dumps({"missing": True})
        except BaseException as error:  # sys.exit() and a cancelled task are the function's failures too
            summary = "".join(traceback.format_exception_only(type(error), error)).strip()
            return json.dumps({"error": summary, "traceback": users_frames(traceback.extract_tb(error.__traceback__))})
        finally:
            self.awaited = None

    def serve(self) -> None:
        threading.Thread(target=self.listen, daemon=True).start()
        while (request := self.requests.get())["do"] != "quit":
            self.send(self.answer(request))


def main() -> None:
    port, token = sys.stdin.readline().split()
    sys.path.insert(0, os.getcwd())
    shim = Shim(socket.create_connection(("127.0.0.1", int(port))))
    shim.send(token)
    shim.serve()


if __name__ == "__main__":
    main()
