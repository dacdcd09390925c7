"""A throwaway PostgreSQL on loopback. `POSTGRES_BIN` names the folder of its programs; otherwise `PATH` is tried."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path


class Postgres:
    def __init__(self, folder, settings):
        self._folder, self._settings = folder, settings
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]

    @staticmethod
    def programs():
        """The folder of a PostgreSQL that has pgvector, or None. One that is named is taken on trust."""
        if named := os.environ.get("POSTGRES_BIN"):
            return Path(named)
        if os.name == "nt" or not (config := shutil.which("pg_config")):
            return None
        found = subprocess.run([config, "--bindir", "--sharedir"], capture_output=True, text=True).stdout.splitlines()
        return Path(found[0]) if len(found) == 2 and Path(found[1], "extension/vector.control").exists() else None

    @classmethod
    @contextmanager
    def running(cls, **settings):
        with tempfile.TemporaryDirectory(prefix="lorebook-postgres-") as folder:
            server = cls(folder, settings)
            if server._user:
                shutil.chown(folder, server._user)
            server._run("initdb", "--username=lorebook", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
            server.start()
            try:
                yield server
            finally:
                server.stop()

    def start(self):
        settings = {"port": self.port, "listen_addresses": "127.0.0.1", "unix_socket_directories": "''", "fsync": "off"}
        options = " ".join(f"-c {name}={value}" for name, value in (settings | self._settings).items())
        self._run("pg_ctl", "start", "--wait", "--log", f"{self._folder}/log", "--options", options)

    def stop(self):
        """As in a crash: connections are cut, and the next start recovers from the write-ahead log."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def restart(self):
        self.stop()
        self.start()

    def url(self, name):
        return f"postgresql://lorebook@127.0.0.1:{self.port}/{name}"

    @contextmanager
    def database(self):
        """The URL of a new, empty database."""
        name = f"hub_{uuid.uuid4().hex}"
        self._execute(f"CREATE DATABASE {name}")
        try:
            yield self.url(name)
        finally:
            self._execute(f"DROP DATABASE {name} WITH (FORCE)")

    def _execute(self, sql):
        import psycopg

        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(sql)

    def _run(self, program, *arguments):
        command = [self.programs() / program, "--pgdata", f"{self._folder}/data", *arguments]
        done = subprocess.run(command, user=self._user, cwd=self._folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
