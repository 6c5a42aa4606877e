"""Run abtest, and kill it just before the first write from a place that has not had its turn.

`killed.py PLACES PART ARGUMENTS...`: PLACES is a file of those that have, and only the places
whose path has PART count. A place is a line of abtest's and the line that called it.
"""

import os
import signal
import sys

from abtest.cli.main import main

places, part, *arguments = sys.argv[1:]
_WRITES = {"os.rename", "os.remove", "os.mkdir", "os.symlink", "os.truncate", "shutil.rmtree"}
_WRITES |= {"sqlite3.connect", "subprocess.Popen", "socket.connect"}
record = os.open(places, os.O_RDWR | os.O_CREAT | os.O_APPEND)
seen = set(os.read(record, 2**20).decode().split("\n"))


def hear(event, about):
    if event not in _WRITES and not (event == "open" and about[2] & (os.O_WRONLY | os.O_RDWR)):
        return
    frame, lines = sys._getframe(1), []
    while frame and len(lines) < 2:
        if "/abtest/" in (file := frame.f_code.co_filename):
            lines.append(f"{file.rpartition('/abtest/')[2]}:{frame.f_lineno}")
        frame = frame.f_back
    if (place := " ".join(lines)) and part in place and place not in seen:
        os.write(record, f"{place}\n".encode())
        os.kill(os.getpid(), signal.SIGKILL)


sys.addaudithook(hear)
sys.exit(main(arguments))
