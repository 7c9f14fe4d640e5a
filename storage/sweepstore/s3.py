"""A store in an S3 bucket.

botocore makes every request, so the keys, the server, the region, the CA and the addressing style
are the ones that it finds in each process's own environment and `~/.aws`.
"""

import os
import random
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from typing import Any, TypeVar

import botocore.session
from botocore import exceptions
from botocore.config import Config
from botocore.loaders import create_loader

from sweepstore.errors import StoreError

Result = TypeVar("Result")

# A connection is dead after so many seconds without progress. A transfer may take any time.
SILENCE_SECONDS = 30
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.1, 3.0
PASSING_CODES = {"RequestTimeout", "ConditionalRequestConflict"}
PASSING_STATUSES = {
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.INTERNAL_SERVER_ERROR,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
}

_FAILURES = (exceptions.BotoCoreError, exceptions.ClientError)
# Parsing the description of S3's API is most of the cost of a new client, so all share it.
_API_DESCRIPTIONS = create_loader()


class S3Backend:
    parallel_reads = 16

    def __init__(self, location: str, patience: float) -> None:
        bucket, _, prefix = location.strip("/").partition("/")
        if "@" in location.rpartition("/")[0] + bucket or "?" in location or ":" in bucket:
            raise ValueError(
                "Write the store as s3://bucket/path. Keys go in AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, and another server's address in AWS_ENDPOINT_URL."
            )
        self.url = f"s3://{location.strip('/')}"
        if {"", ".", ".."} & set(location.strip("/").split("/")):
            raise ValueError(f"The path of the store {self.url} has an empty part, '.' or '..'.")
        self._bucket, self._prefix = bucket, f"{prefix}/" if prefix else ""
        self._patience = patience
        with self._explained():
            self._client = self._new_client()

    def get(self, key: str) -> bytes | None:
        def download() -> bytes | None:
            try:
                return bytes(self._client.get_object(**self._address(key))["Body"].read())
            except self._client.exceptions.NoSuchKey:
                return None

        return self._patiently(download)

    def put(self, key: str, data: bytes) -> None:
        self._patiently(partial(self._upload, key, data))

    def create(self, key: str, data: bytes) -> bool:
        def upload_if_absent() -> bool:
            try:
                self._upload(key, data, IfNoneMatch="*")
            except exceptions.ClientError as error:  # servers differ in how they report a lost race
                if _status(error) != HTTPStatus.PRECONDITION_FAILED and self.get(key) is None:
                    raise
                return False
            return True

        return self._patiently(upload_if_absent)

    def delete(self, key: str) -> None:
        self._patiently(partial(self._client.delete_object, **self._address(key)))

    def keys(self, folder: str) -> Iterator[str]:
        top = self._prefix + (f"{folder}/" if folder else "")
        request = partial(self._client.list_objects_v2, Bucket=self._bucket, Prefix=top)
        while True:
            page = self._patiently(request)
            names = (entry["Key"] for entry in page.get("Contents", ()))
            # A name that ends in a slash is an empty folder, as web consoles make them.
            yield from (name.removeprefix(top) for name in names if not name.endswith("/"))
            if not page.get("IsTruncated"):
                return
            request = partial(request, ContinuationToken=page["NextContinuationToken"])

    def _new_client(self) -> Any:
        session = botocore.session.get_session()
        session.register_component("data_loader", _API_DESCRIPTIONS)
        if session.get_credentials() is None:
            raise StoreError(
                f"No credentials for {self.url}: set AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
            )
        if (bundle := session.get_config_variable("ca_bundle")) and not os.path.exists(bundle):
            raise StoreError(f"The CA bundle for {self.url} does not exist: {bundle}")
        config = Config(
            connect_timeout=SILENCE_SECONDS,  # it also limits each pause of an upload
            read_timeout=SILENCE_SECONDS,
            retries={"total_max_attempts": 1},  # its own retries do not cover a download's body
            max_pool_connections=self.parallel_reads,
            # Many servers other than Amazon's refuse checksum trailers, or store them as data.
            request_checksum_calculation="when_required",
        )
        # Amazon's other tools read AWS_REGION first; botocore knows only AWS_DEFAULT_REGION.
        return session.create_client("s3", os.environ.get("AWS_REGION") or None, config=config)

    def _address(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    def _upload(self, key: str, data: bytes, **condition: str) -> None:
        self._client.put_object(**self._address(key), Body=bytes(data), **condition)

    def _patiently(self, request: Callable[[], Result]) -> Result:
        """Repeat a request whose failure may pass, for `patience` seconds from the first one."""
        deadline, pause = float("inf"), FIRST_PAUSE_SECONDS
        with self._explained():
            while True:
                try:
                    return request()
                except _FAILURES as error:
                    if not _may_pass(error) or time.monotonic() > deadline:
                        raise
                deadline = min(deadline, time.monotonic() + self._patience)
                # Workers that failed together should not all come back together.
                time.sleep(random.SystemRandom().uniform(pause / 2, pause))
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except StoreError:
            raise
        except (*_FAILURES, OSError, ValueError) as error:
            raise StoreError(f"Cannot use the store {self.url}: {_cause(error)}") from None


def _may_pass(error: Any) -> bool:
    if isinstance(error, exceptions.ClientError):
        return _status(error) in PASSING_STATUSES or _cause(error) in PASSING_CODES
    cut = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError)
    return isinstance(error, cut) and "CERTIFICATE_VERIFY_FAILED" not in str(error)


def _status(error: Any) -> int:
    return int(error.response["ResponseMetadata"]["HTTPStatusCode"])


def _cause(error: Any) -> str:
    if isinstance(error, exceptions.ClientError):
        # A server's reply can echo the signed request, so only its error code is repeated.
        return str(error.response["Error"].get("Code"))
    return re.sub(r"//\S*@", "//", " ".join(str(error).split()))
