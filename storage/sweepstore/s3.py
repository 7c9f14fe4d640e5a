"""A store in an S3 bucket. Credentials come from each process's own environment."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import botocore.exceptions
import botocore.session
from obstore.exceptions import BaseError
from obstore.store import S3Store

from sweepstore.errors import StoreError


class S3Backend:
    parallel_reads = 16

    def __init__(self, location: str, patience: float) -> None:
        bucket, _, prefix = location.strip("/").partition("/")
        if "@" in location.rpartition("/")[0] + bucket or "?" in location:
            raise ValueError(
                "Write the store as s3://bucket/path. Keys go in AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, and another server's address in AWS_ENDPOINT_URL."
            )
        self.url = f"s3://{location.strip('/')}"
        with self._explained():
            # obstore alone would not read ~/.aws, so botocore finds the keys and the server.
            session = botocore.session.get_session()
            self._credentials = session.get_credentials()
            if self._credentials is None:
                raise StoreError(
                    f"No credentials for {self.url}: set AWS_ACCESS_KEY_ID and "
                    "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
                )
            endpoint = (
                os.environ.get("AWS_ENDPOINT_URL_S3")
                or os.environ.get("AWS_ENDPOINT_URL")
                or session.get_scoped_config().get("endpoint_url")
            )
            region = os.environ.get("AWS_REGION") or session.get_config_variable("region")
            config: Any = {"endpoint": endpoint, "region": region}
            self._bucket = S3Store(
                bucket,
                prefix=prefix or None,
                config={key: value for key, value in config.items() if value},  # type: ignore[arg-type]
                client_options={"allow_http": str(endpoint).startswith("http://")},
                retry_config={
                    "max_retries": 1000,
                    "retry_timeout": timedelta(seconds=patience),
                    "backoff": {
                        "base": 2,
                        "init_backoff": timedelta(seconds=0.1),
                        "max_backoff": timedelta(seconds=3),
                    },
                },
                credential_provider=self._current_keys,
            )

    def get(self, key: str) -> bytes | None:
        with self._explained(), suppress(FileNotFoundError):
            return bytes(self._bucket.get(key).bytes())
        return None

    def put(self, key: str, data: bytes) -> None:
        with self._explained():
            self._bucket.put(key, data)

    def create(self, key: str, data: bytes) -> bool:
        with self._explained():
            try:
                self._bucket.put(key, data, mode="create")
            except BaseError:  # servers differ in how they report a lost race
                if self.get(key) is None:
                    raise
                return False
        return True

    def keys(self, folder: str) -> Iterator[str]:
        with self._explained():
            for page in self._bucket.list(folder or None, chunk_size=1000):
                yield from (entry["path"].removeprefix(f"{folder}/") for entry in page)

    def _current_keys(self) -> Any:
        keys = self._credentials.get_frozen_credentials()
        return {
            "access_key_id": keys.access_key,
            "secret_access_key": keys.secret_key,
            "token": keys.token,
            "expires_at": datetime.now(UTC) + timedelta(minutes=9),
        }

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except StoreError:
            raise
        except (BaseError, OSError, botocore.exceptions.BotoCoreError) as error:
            # A server's reply can echo the signed request, so only its error code is repeated.
            code = re.search(r"<Code>(\w+)</Code>", str(error))
            cause = code[1] if code else re.sub(r"//\S*@", "//", str(error).partition("\n")[0])
            raise StoreError(f"Cannot use the store {self.url}: {cause}") from None
