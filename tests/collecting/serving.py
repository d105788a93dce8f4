"""`confdiff collect` in a process of its own, on loopback."""

import subprocess
import sys


class Server:
    """Starts at once. `links` has each judge's link, and the organiser's."""

    def __init__(self, *arguments):
        self.process = subprocess.Popen(
            [sys.executable, "-m", "confdiff_jax", "collect", *map(str, arguments)],
            stdout=subprocess.PIPE,
            text=True,
        )
        self.links = {}
        while "organiser" not in self.links:
            line = self.process.stdout.readline()
            assert line, f"The server ended with code {self.process.wait()}."
            name, link = line.rsplit(maxsplit=1)
            self.links[name] = link

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
