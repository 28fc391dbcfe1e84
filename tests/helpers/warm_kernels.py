"""Kernels that are forked from a process which has imported torch, as that takes most of a lesson.

`serve SOCKET` is that process. `start SOCKET CONNECTION_FILE` is a kernel's command: it stands in
for the fork, and each ends when the other does.
"""

import gc
import json
import os
import signal
import socket
import sys
import threading
from pathlib import Path


def start(link, address, connection_file):
    link.connect(address)
    link.sendall(json.dumps([str(Path.cwd()), connection_file]).encode() + b"\n")
    link.recv(1)


def serve(listener, address):
    listener.bind(address)
    listener.listen()
    import torchvision  # noqa: F401
    from ipykernel.kernelapp import launch_new_instance

    gc.freeze()
    print("Ready", flush=True)
    os.dup2(2, 1)  # nobody reads the pipe after that line
    while True:
        link, _ = listener.accept()
        if not os.fork():
            break
        link.close()
        os.wait()

    os.setsid()
    folder, connection_file = json.loads(link.makefile().readline())
    os.chdir(folder)
    threading.Thread(target=end_with, args=[link], daemon=True).start()
    launch_new_instance(["-f", connection_file])


def end_with(link):
    link.recv(1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    {"start": start, "serve": serve}[sys.argv[1]](socket.socket(socket.AF_UNIX), *sys.argv[2:])
