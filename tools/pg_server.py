"""Throwaway PostgreSQL servers that run the built extension without installing it."""

import itertools
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import psycopg

ROOT = Path(__file__).resolve().parents[1]
EXTENSION = ROOT / os.environ.get("SELION_BUILD", "build") / "extension"
CRASH = re.compile(r"terminated by signal|Sanitizer|runtime error:|TRAP:|leak|was not closed")


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


class Server:
    """A cluster in a temporary folder, which is also its socket's folder: use it as libpq's host."""

    def __init__(self, **settings: object) -> None:
        self.bindir = Path((EXTENSION / "pg_bindir").read_text().strip())
        self.version = int(re.findall(r"\d+", output(self.bindir / "pg_config", "--version"))[0])
        self.folder = Path(tempfile.mkdtemp(prefix="selion-"))
        self.log = self.folder / "log"
        self.names = itertools.count()
        self.settings = {
            "listen_addresses": "",
            "shared_preload_libraries": "postgis-3, selion",
            "unix_socket_directories": self.folder,
            **self.stage_extension(),
            **settings,
        }
        self.owner: dict[str, Any] = {"cwd": self.folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(self.folder, "nobody")
            self.owner["user"] = "nobody"
        self.start()

    def stage_extension(self) -> dict[str, object]:
        """Copies the extension where the server's user can read it, and returns the settings that find it."""
        staged = self.folder / "staged"
        scripts = staged / output(self.bindir / "pg_config", "--sharedir").lstrip("/") / "extension"
        scripts.mkdir(parents=True)
        shutil.copy(EXTENSION / "selion.so", staged)
        for file in [EXTENSION / "selion.control", *EXTENSION.glob("selion--*.sql")]:
            shutil.copy(file, scripts)
        library = {"dynamic_library_path": f"{staged}:$libdir"}
        if self.version >= 18:
            return {**library, "extension_control_path": f"{scripts.parent}:$system"}
        return {**library, "extension_destdir": staged}  # Debian's setting for the same purpose

    def start(self) -> None:
        data = self.folder / "data"
        options = ["-NU", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale"]
        subprocess.run(
            [self.bindir / "initdb", *options, data], check=True, stdout=subprocess.DEVNULL, **self.owner
        )
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [self.bindir / "postgres", "-D", data, *(f"--{k}={v}" for k, v in self.settings.items())],
                stdout=log,
                stderr=log,
                **self.owner,
            )
        while "ready to accept connections" not in self.log.read_text():
            assert self.process.poll() is None, self.log.read_text()
            time.sleep(0.01)
        with self.connect("postgres") as connection:
            connection.execute("CREATE DATABASE spatial")
        with self.connect("spatial") as connection:
            connection.execute("CREATE EXTENSION selion CASCADE")

    def stop(self) -> None:
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()
        log = self.log.read_text(errors="replace")
        shutil.rmtree(self.folder)
        crash = CRASH.search(log)
        assert not crash, log[max(0, crash.start() - 500) : crash.end() + 5000]

    def dsn(self, database: str) -> str:
        return f"host={self.folder} port=5432 user=postgres dbname={database}"

    def connect(self, database: str) -> psycopg.Connection[Any]:
        return psycopg.connect(self.dsn(database), autocommit=True, prepare_threshold=None)

    def create_database(self, template: str = "spatial") -> str:
        """Returns the name of a new database, which by default has PostGIS and Selion."""
        name = f"test_{next(self.names)}"
        with self.connect("postgres") as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY file_copy")
        return name
