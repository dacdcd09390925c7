"""A forge's calls after a push. They carry no token, so each repository has a secret that can only ask for a sync."""

import hmac
import secrets
from collections.abc import Mapping

from lorebook.errors import NotFound
from lorebook.hub.database import Database
from lorebook.hub.repositories import Repositories

PREFIX = "/webhooks/"


class Webhooks:
    def __init__(self, database: Database) -> None:
        self._database = database

    def renew(self, name: str) -> tuple[str, str]:
        """The path that the forge is to call, and a new secret, which ends any earlier one."""
        repository, secret = Repositories(self._database).get(name), secrets.token_hex(32)
        sql = "INSERT INTO webhooks VALUES (%s, %s) ON CONFLICT (repository) DO UPDATE SET secret = excluded.secret"
        self._database.rows(sql, repository.id, secret)
        return f"{PREFIX}{repository.name}", secret

    def is_genuine(self, name: str, headers: Mapping[str, str], body: bytes) -> bool:
        """Whether the sender has the repository's secret. Nobody has that of an unknown repository."""
        try:
            repository = Repositories(self._database).get(name)
        except NotFound:
            return False
        if not (rows := self._database.rows("SELECT secret FROM webhooks WHERE repository = %s", repository.id)):
            return False
        secret = rows[0][0].encode()
        signature = hmac.new(secret, body, "sha256").hexdigest().encode()
        proofs = {
            "x-hub-signature-256": b"sha256=" + signature,  # GitHub
            "x-hub-signature": b"sha256=" + signature,  # Bitbucket
            "x-gitea-signature": signature,
            "x-forgejo-signature": signature,
            "x-gitlab-token": secret,
        }
        return any(hmac.compare_digest(headers.get(header, "").encode(), proof) for header, proof in proofs.items())
